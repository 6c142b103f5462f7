# The model must name, with the help of tools, the functions that a function calls within 2 calls.
# Its rules are in lm_eval_longcode/suites/graphcode/downstream.py.
include: _graphcode_yaml
task: graphcode_downstream_2hop
dataset_name: graphcode_downstream_2hop  # which of our questions it asks
