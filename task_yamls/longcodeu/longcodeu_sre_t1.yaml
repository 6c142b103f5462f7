include: ../_base_yaml
task: longcodeu_sre_t1
dataset_name: longcodeu_sre_t1
