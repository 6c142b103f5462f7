# longcodeu_cu_dfa, on the data that the benchmark's authors published.
include: ../longcodeu/longcodeu_cu_dfa.yaml
task: longcodeu_official_cu_dfa
dataset_name: longcodeu_official_cu_dfa
metadata:  # The other options keep their values.
  official_dataset: null  # the authors' own on the Hub; or a local copy
