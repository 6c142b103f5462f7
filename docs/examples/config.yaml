# A whole run, with a stock task beside ours:  lm_eval --config config.yaml
model: hf
model_args:
  pretrained: HuggingFaceTB/SmolLM2-135M-Instruct
apply_chat_template: true
include_path: tasks
tasks:
  - gsm8k
  - long_code  # tasks/long_code.yaml
metadata:  # These reach every task, and win over a task's own.
  lengths: 8k
limit: 2
output_path: runs/example
log_samples: true
