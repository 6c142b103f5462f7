include: ../_base_yaml
task: longcodeu_official_dra_t2
dataset_name: longcodeu_official_dra_t2
