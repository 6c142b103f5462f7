# The model must list the top-level functions, in order.
# Its rules are in lm_eval_longcode/suites/longcodeu/cu_p.py.
include: _longcodeu_yaml
task: longcodeu_cu_p
dataset_name: longcodeu_cu_p  # which of our questions it asks
metric_list:  # `score` and `coverage` are always given
  - metric: score  # the F1 of the next two; also for each length
  - metric: recall  # the paper's LCS-R; for any other task, `lcs_recall`
  - metric: precision  # the paper's LCS-P; `lcs_precision`
  - metric: coverage  # the share of samples that fit the window, and had no error
  - metric: unparsed  # the share of replies that held no answer; they score 0
