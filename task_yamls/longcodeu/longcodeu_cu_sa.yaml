# The model must copy the function that a description is of.
# Its rules are in lm_eval_longcode/suites/longcodeu/cu_sa.py.
include: _longcodeu_yaml
task: longcodeu_cu_sa
dataset_name: longcodeu_cu_sa  # which of our questions it asks
metric_list:  # `score` and `coverage` are always given
  - metric: score  # the F1 of the next two; also for each length
  - metric: recall  # the paper's CodeBLEU
  - metric: precision
  - metric: coverage  # the share of samples that fit the window, and had no error
  - metric: unparsed  # the share of replies that held no answer; they score 0
