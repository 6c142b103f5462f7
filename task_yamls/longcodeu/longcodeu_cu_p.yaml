include: ../_base_yaml
task: longcodeu_cu_p
dataset_name: longcodeu_cu_p
