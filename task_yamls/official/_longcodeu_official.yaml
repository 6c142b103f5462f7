include: ../longcodeu/_longcodeu.yaml
group: longcodeu_official
task:
  - longcodeu_official_cu_p
  - longcodeu_official_cu_dfa
  - longcodeu_official_cu_sa
  - longcodeu_official_dra_t1
  - longcodeu_official_dra_t2
  - longcodeu_official_sre_t1
  - longcodeu_official_sre_t2
  - longcodeu_official_ldu
