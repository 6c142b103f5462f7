# longcodeu_ldu, on the data that the benchmark's authors published.
include: ../longcodeu/longcodeu_ldu.yaml
task: longcodeu_official_ldu
dataset_name: longcodeu_official_ldu
metadata:  # The other options keep their values.
  official_dataset: null  # the authors' own on the Hub; or a local copy
