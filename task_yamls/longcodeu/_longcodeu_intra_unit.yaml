include: _longcodeu.yaml
group: longcodeu_intra_unit
task:
  - longcodeu_cu_dfa
  - longcodeu_cu_sa
