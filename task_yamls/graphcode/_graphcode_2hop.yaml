include: _graphcode.yaml
group: graphcode_2hop
task:
  - graphcode_upstream_2hop
  - graphcode_downstream_2hop
