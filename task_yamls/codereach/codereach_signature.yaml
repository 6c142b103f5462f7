include: ../_base_yaml
task: codereach_signature
dataset_name: codereach_signature
