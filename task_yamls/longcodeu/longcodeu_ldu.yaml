include: ../_base_yaml
task: longcodeu_ldu
dataset_name: longcodeu_ldu
