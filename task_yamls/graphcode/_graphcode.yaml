group: graphcode
task:
  - graphcode_1hop
  - graphcode_2hop
aggregate_metric_list:  # the plain mean of its tasks
  - {metric: score, weight_by_size: false}
  - {metric: f1, weight_by_size: false}
  - {metric: exact_match, weight_by_size: false}
  - {metric: pass@0.5, weight_by_size: false}
  - {metric: turns, weight_by_size: false}
  - {metric: coverage, weight_by_size: false}
  - {metric: unparsed, weight_by_size: false}
metadata:
  version: 1.0
