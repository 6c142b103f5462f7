# The model must name, with the help of tools, the functions that call a function directly.
# Its rules are in lm_eval_longcode/suites/graphcode/upstream.py.
include: _graphcode_yaml
task: graphcode_upstream_1hop
dataset_name: graphcode_upstream_1hop  # which of our questions it asks
