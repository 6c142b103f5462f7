# The model must name the functions that a given one reaches within 3 calls.
# Its rules are in lm_eval_longcode/suites/codeladder/callees.py.
include: _codeladder_yaml
task: codeladder_callees
dataset_name: codeladder_callees  # which of our questions it asks
