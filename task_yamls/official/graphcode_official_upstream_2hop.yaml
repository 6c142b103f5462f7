# graphcode_upstream_2hop, on the data that the benchmark's authors published.
include: ../graphcode/graphcode_upstream_2hop.yaml
task: graphcode_official_upstream_2hop
dataset_name: graphcode_official_upstream_2hop
metadata:  # The other options keep their values.
  official_dataset: null  # the authors' own on the Hub; or a local copy
