include: ../_base_yaml
task: longcodeu_official_sre_t1
dataset_name: longcodeu_official_sre_t1
