include: ../_base_yaml
task: longcodeu_official_sre_t2
dataset_name: longcodeu_official_sre_t2
