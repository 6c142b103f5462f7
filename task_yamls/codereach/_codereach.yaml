group: codereach
task:
  - codereach_signature
  - codereach_call
aggregate_metric_list:  # the plain mean of its tasks
  - {metric: gain, weight_by_size: false}
  - {metric: exact_match, weight_by_size: false}
  - {metric: bits_per_byte, weight_by_size: false}
  - {metric: coverage, weight_by_size: false}
metadata:
  version: 1.0
