# A group of your own that averages over three suites. A member may replace any line of our task's file.
group: long_code
task:
  - longcodeu_dra_t2
  - codeladder_find
  - task: graphcode_upstream_1hop
    metadata:
      max_turns: 5
aggregate_metric_list:
  - metric: score
    weight_by_size: false
