"""The script that `evaluate.load` reads; `lm_eval_longcode.metric.PATH` leads to it."""
