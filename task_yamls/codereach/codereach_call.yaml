include: ../_base_yaml
task: codereach_call
dataset_name: codereach_call
