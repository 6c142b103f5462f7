# The model must copy a named API's entry out of the documentation.
# Its rules are in lm_eval_longcode/suites/longcodeu/ldu.py.
include: _longcodeu_yaml
task: longcodeu_ldu
dataset_name: longcodeu_ldu  # which of our questions it asks
metric_list:  # `score` and `coverage` are always given
  - metric: score  # the paper's BLEU; also for each length
  - metric: recall  # the same
  - metric: precision  # the same
  - metric: coverage  # the share of samples that fit the window, and had no error
  - metric: unparsed  # the share of replies that held no answer; they score 0
