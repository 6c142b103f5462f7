# The model must copy the five functions most like one, given its signature and docstring.
# Its rules are in lm_eval_longcode/suites/longcodeu/sre.py.
include: _longcodeu_yaml
task: longcodeu_sre_t2
dataset_name: longcodeu_sre_t2  # which of our questions it asks
metric_list:  # `score` and `coverage` are always given
  - metric: score  # the F1 of the next two; also for each length
  - metric: recall  # the paper's CodeBLEU-R; for any other task, `codebleu_recall`
  - metric: precision  # the paper's CodeBLEU-P; `codebleu_precision`
  - metric: coverage  # the share of samples that fit the window, and had no error
  - metric: unparsed  # the share of replies that held no answer; they score 0
