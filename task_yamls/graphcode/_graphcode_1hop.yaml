include: _graphcode.yaml
group: graphcode_1hop
task:
  - graphcode_upstream_1hop
  - graphcode_downstream_1hop
