include: ../_base_yaml
task: longcodeu_sre_t2
dataset_name: longcodeu_sre_t2
