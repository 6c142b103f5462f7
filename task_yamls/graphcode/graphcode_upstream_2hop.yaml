include: ../_base_yaml
task: graphcode_upstream_2hop
dataset_name: graphcode_upstream_2hop
