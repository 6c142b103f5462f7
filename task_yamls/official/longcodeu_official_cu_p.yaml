# longcodeu_cu_p, on the data that the benchmark's authors published.
include: ../longcodeu/longcodeu_cu_p.yaml
task: longcodeu_official_cu_p
dataset_name: longcodeu_official_cu_p
metadata:  # The other options keep their values.
  official_dataset: null  # the authors' own on the Hub; or a local copy
