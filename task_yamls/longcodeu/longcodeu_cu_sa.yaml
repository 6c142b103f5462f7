include: ../_base_yaml
task: longcodeu_cu_sa
dataset_name: longcodeu_cu_sa
