include: ../_base_yaml
task: longcodeu_official_cu_dfa
dataset_name: longcodeu_official_cu_dfa
