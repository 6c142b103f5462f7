# The model must name the functions to which a given parameter is passed on.
# Its rules are in lm_eval_longcode/suites/codeladder/flow.py.
include: _codeladder_yaml
task: codeladder_flow
dataset_name: codeladder_flow  # which of our questions it asks
