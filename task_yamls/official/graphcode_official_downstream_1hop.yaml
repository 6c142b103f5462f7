include: ../_base_yaml
task: graphcode_official_downstream_1hop
dataset_name: graphcode_official_downstream_1hop
