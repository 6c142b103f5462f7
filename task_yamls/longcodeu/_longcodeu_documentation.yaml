include: _longcodeu.yaml
group: longcodeu_documentation
task:
  - longcodeu_ldu
