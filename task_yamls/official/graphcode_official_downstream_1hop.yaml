# graphcode_downstream_1hop, on the data that the benchmark's authors published.
include: ../graphcode/graphcode_downstream_1hop.yaml
task: graphcode_official_downstream_1hop
dataset_name: graphcode_official_downstream_1hop
metadata:  # The other options keep their values.
  official_dataset: null  # the authors' own on the Hub; or a local copy
