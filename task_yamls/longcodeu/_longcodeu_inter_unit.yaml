include: _longcodeu.yaml
group: longcodeu_inter_unit
task:
  - longcodeu_dra_t1
  - longcodeu_dra_t2
  - longcodeu_sre_t1
  - longcodeu_sre_t2
