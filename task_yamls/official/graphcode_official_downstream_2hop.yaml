include: ../_base_yaml
task: graphcode_official_downstream_2hop
dataset_name: graphcode_official_downstream_2hop
