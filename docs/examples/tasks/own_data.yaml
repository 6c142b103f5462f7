# Our metric on your own data:  lm_eval --tasks tasks/own_data.yaml --apply_chat_template --model ...
task: own_data
dataset_path: json
dataset_kwargs:
  data_files:
    test: own_data.jsonl
test_split: test
output_type: generate_until
doc_to_text: "{{code}}\nCopy the functions that `{{function}}` calls."
doc_to_target: answer
generation_kwargs:
  until: []
  max_gen_toks: 256
metric_list:
  - metric: codebleu_recall
  - metric: !function lm_eval_longcode.metric.codebleu_precision
    aggregation: mean
    higher_is_better: true
