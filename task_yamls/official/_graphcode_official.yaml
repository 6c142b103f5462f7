group: graphcode_official
task:
  - graphcode_official_upstream_1hop
  - graphcode_official_upstream_2hop
  - graphcode_official_downstream_1hop
  - graphcode_official_downstream_2hop
aggregate_metric_list:
  - {metric: f1, weight_by_size: false}
  - {metric: exact_match, weight_by_size: false}
  - {metric: pass@0.5, weight_by_size: false}
  - {metric: turns, weight_by_size: false}
  - {metric: f1_python, weight_by_size: false}
  - {metric: f1_typescript, weight_by_size: false}
  - {metric: coverage, weight_by_size: false}
  - {metric: unparsed, weight_by_size: false}
metadata:
  version: 1.0
