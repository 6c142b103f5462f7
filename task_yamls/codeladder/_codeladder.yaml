group: codeladder
task:
  - codeladder_find
  - codeladder_callers
  - codeladder_callees
  - codeladder_flow
aggregate_metric_list:  # the plain mean of its tasks
  - {metric: score, weight_by_size: false}
  - {metric: f1, weight_by_size: false}
  - {metric: exact_match, weight_by_size: false}
  - {metric: coverage, weight_by_size: false}
  - {metric: unparsed, weight_by_size: false}
metadata:
  version: 1.0
