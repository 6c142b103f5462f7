# The model must predict a function's parameter list from its name.
# Its rules are in lm_eval_longcode/suites/codereach/suite.py.
include: _codereach_yaml
task: codereach_signature
dataset_name: codereach_signature  # which of our questions it asks
