# Your metric and filter on our task:  lm_eval --tasks tasks/own_metric.yaml --model ...
# The next two lines take our task with its defaults, and hold no path.
class: !function lm_eval_longcode.harness.task.LongcodeTask
dataset_name: longcodeu_dra_t2
task: own_metric
metadata:
  lengths: [8k]
doc_to_text: "{{prompt}}\nYou may first write notes, between <notes> and </notes>."
filter_list:
  - name: without_notes
    filter:
      - function: custom
        filter_fn: !function mine.without_notes
      - function: take_first
metric_list:  # `score` and `coverage` are always given
  - metric: recall
  - metric: !function mine.length_ratio
    aggregation: mean
    higher_is_better: false
