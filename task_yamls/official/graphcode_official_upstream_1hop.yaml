include: ../_base_yaml
task: graphcode_official_upstream_1hop
dataset_name: graphcode_official_upstream_1hop
