# The model must name the function that had a given description.
# Its rules are in lm_eval_longcode/suites/codeladder/find.py.
include: _codeladder_yaml
task: codeladder_find
dataset_name: codeladder_find  # which of our questions it asks
