# A stock task over an export. Our metrics know no neutral answers, so they may give less than our own task.
#   longcode-builder export v1 --tasks longcodeu_dra_t1 --out export
#   lm_eval --tasks tasks/over_export.yaml --apply_chat_template --model ...
task: over_export
dataset_path: export
dataset_name: longcodeu_dra_t1
test_split: test
output_type: generate_until
doc_to_text: prompt
doc_to_target: reference
generation_kwargs:
  until: []
  max_gen_toks: 2048
metric_list:
  - metric: codebleu_recall
  - metric: codebleu_precision
