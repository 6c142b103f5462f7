include: _longcodeu.yaml
group: longcodeu_perception
task:
  - longcodeu_cu_p
