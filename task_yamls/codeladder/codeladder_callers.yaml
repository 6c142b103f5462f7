# The model must name the functions that reach a given one within 2 calls.
# Its rules are in lm_eval_longcode/suites/codeladder/callers.py.
include: _codeladder_yaml
task: codeladder_callers
dataset_name: codeladder_callers  # which of our questions it asks
