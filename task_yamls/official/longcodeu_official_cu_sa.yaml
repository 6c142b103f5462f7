include: ../_base_yaml
task: longcodeu_official_cu_sa
dataset_name: longcodeu_official_cu_sa
