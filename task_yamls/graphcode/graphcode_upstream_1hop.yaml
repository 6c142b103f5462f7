include: ../_base_yaml
task: graphcode_upstream_1hop
dataset_name: graphcode_upstream_1hop
