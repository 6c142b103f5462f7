include: ../graphcode/_graphcode.yaml
group: graphcode_official
task:
  - graphcode_official_upstream_1hop
  - graphcode_official_upstream_2hop
  - graphcode_official_downstream_1hop
  - graphcode_official_downstream_2hop
