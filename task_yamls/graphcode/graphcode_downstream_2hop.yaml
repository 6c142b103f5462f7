include: ../_base_yaml
task: graphcode_downstream_2hop
dataset_name: graphcode_downstream_2hop
