group: codereach
task:
  - codereach_signature
  - codereach_call
aggregate_metric_list: !function lm_eval_longcode.harness.groups.codereach
metadata:
  version: 1.0
