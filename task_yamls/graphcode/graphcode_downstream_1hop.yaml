include: ../_base_yaml
task: graphcode_downstream_1hop
dataset_name: graphcode_downstream_1hop
