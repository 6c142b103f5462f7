# The model must predict which function a real caller calls next.
# Its rules are in lm_eval_longcode/suites/codereach/suite.py.
include: _codereach_yaml
task: codereach_call
dataset_name: codereach_call  # which of our questions it asks
