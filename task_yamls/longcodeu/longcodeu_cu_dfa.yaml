include: ../_base_yaml
task: longcodeu_cu_dfa
dataset_name: longcodeu_cu_dfa
