group: longcodeu
task:
  - longcodeu_perception
  - longcodeu_intra_unit
  - longcodeu_inter_unit
  - longcodeu_documentation
aggregate_metric_list:  # the plain mean of its tasks
  - {metric: score, weight_by_size: false}
  - {metric: recall, weight_by_size: false}
  - {metric: precision, weight_by_size: false}
  - {metric: coverage, weight_by_size: false}
  - {metric: unparsed, weight_by_size: false}
metadata:
  version: 1.0
