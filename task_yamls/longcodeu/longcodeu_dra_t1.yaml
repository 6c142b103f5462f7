include: ../_base_yaml
task: longcodeu_dra_t1
dataset_name: longcodeu_dra_t1
