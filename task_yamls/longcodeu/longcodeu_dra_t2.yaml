include: ../_base_yaml
task: longcodeu_dra_t2
dataset_name: longcodeu_dra_t2
