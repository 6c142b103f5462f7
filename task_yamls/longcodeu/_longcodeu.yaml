group: longcodeu
task:
  - longcodeu_cu_p
  - longcodeu_cu_dfa
  - longcodeu_cu_sa
  - longcodeu_dra_t1
  - longcodeu_dra_t2
  - longcodeu_sre_t1
  - longcodeu_sre_t2
  - longcodeu_ldu
aggregate_metric_list:
  - {metric: score, weight_by_size: false}
  - {metric: recall, weight_by_size: false}
  - {metric: precision, weight_by_size: false}
  - {metric: score_008k, weight_by_size: false}
  - {metric: score_016k, weight_by_size: false}
  - {metric: score_032k, weight_by_size: false}
  - {metric: score_064k, weight_by_size: false}
  - {metric: score_128k, weight_by_size: false}
  - {metric: coverage, weight_by_size: false}
  - {metric: unparsed, weight_by_size: false}
metadata:
  version: 1.0
