"""Each run's headline, as a row."""

from __future__ import annotations

from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.report.tables.table import Cell, Score, Table, number
from lm_eval_longcode.report.tables.terms import score_title
from lm_eval_longcode.results.headline import MISSING
from lm_eval_longcode.results.trends import Extent


def extent_cell(extent: Extent) -> str:
    text = extent.length or MISSING
    return f"{text} ({extent.remark})" if extent.remark else text


def headline_table(section: Section) -> Table:
    header = ["run", score_title(section), "coverage", "not scored", "samples"]
    if section.suite.has_lengths:
        header.insert(2, "reach" if section.suite.is_likelihood else "effective length")
    rows: list[list[Cell]] = []
    for run in section.runs:
        found = run.headline
        row: list[Cell] = [run.label, Score(found.score, section.unit), number(found.coverage)]
        if section.suite.has_lengths:
            row.insert(2, extent_cell(found.effective_length))
        rows.append([*row, found.coverage_cause or MISSING, found.scope])
    note = (
        f"In {section.unit.name}, on dataset {section.dataset} (hash {section.hash}). A score is the plain mean of the "
        "run's own tasks, on the samples that it scored, and does not depend on the other runs."
    )
    return Table("headline", "Headlines", note, header, rows)
