include: ../_base_yaml
task: longcodeu_official_ldu
dataset_name: longcodeu_official_ldu
