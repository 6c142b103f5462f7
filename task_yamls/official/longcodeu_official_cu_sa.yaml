# longcodeu_cu_sa, on the data that the benchmark's authors published.
include: ../longcodeu/longcodeu_cu_sa.yaml
task: longcodeu_official_cu_sa
dataset_name: longcodeu_official_cu_sa
metadata:  # The other options keep their values.
  official_dataset: null  # the authors' own on the Hub; or a local copy
