# The model must copy the lines of one function that bind one variable.
# Its rules are in lm_eval_longcode/suites/longcodeu/cu_dfa.py.
include: _longcodeu_yaml
task: longcodeu_cu_dfa
dataset_name: longcodeu_cu_dfa  # which of our questions it asks
metric_list:  # `score` and `coverage` are always given
  - metric: score  # the F1 of the next two; also for each length
  - metric: recall  # the paper's EM-R; for any other task, `em_recall`
  - metric: precision  # the paper's EM-P; `em_precision`
  - metric: coverage  # the share of samples that fit the window, and had no error
  - metric: unparsed  # the share of replies that held no answer; they score 0
