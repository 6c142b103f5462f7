"""From run folders to statistics, tables, figures and the sample viewer."""
