# The model must name, with the help of tools, the functions that call a function within 2 calls.
# Its rules are in lm_eval_longcode/suites/graphcode/upstream.py.
include: _graphcode_yaml
task: graphcode_upstream_2hop
dataset_name: graphcode_upstream_2hop  # which of our questions it asks
