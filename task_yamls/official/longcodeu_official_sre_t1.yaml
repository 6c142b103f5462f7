# longcodeu_sre_t1, on the data that the benchmark's authors published.
include: ../longcodeu/longcodeu_sre_t1.yaml
task: longcodeu_official_sre_t1
dataset_name: longcodeu_official_sre_t1
metadata:  # The other options keep their values.
  official_dataset: null  # the authors' own on the Hub; or a local copy
