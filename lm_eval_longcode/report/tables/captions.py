"""The caption of a LaTeX table, which says what its cells leave out: how to read them, and their n."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from lm_eval_longcode.report.runs import AVERAGE
from lm_eval_longcode.report.tables.table import Score, Table
from lm_eval_longcode.results.diagnosis import sentences

_MAX_EXCEPTIONS = 3  # rows whose n is given by name


def caption(table: Table, title: str) -> str:
    scores = [cell for row in table.rows for cell in row if isinstance(cell, Score)]
    parts = [title, table.short_note or table.note]
    if any(cell.ends for cell in scores):
        parts.append("Small figures give the 95% interval.")
    if any(cell.is_best for cell in scores):
        parts.append("The best model is in bold.")
    return sentences(*parts, _sample_sizes(table), *table.warnings)


def _sample_sizes(table: Table) -> str:
    """Give the n of the cells that are no average, and name the few runs that differ from the others in it."""
    sizes: dict[str, list[int]] = {}
    for row in table.rows:
        for heading, cell in zip(table.header, row, strict=True):
            if isinstance(cell, Score) and cell.estimate.n and heading != AVERAGE and AVERAGE not in row:
                sizes.setdefault(str(row[0]), []).append(cell.estimate.n)
    if not sizes:
        return ""
    spans = {name: _span(found) for name, found in sizes.items()}
    ((usual, _),) = Counter(spans.values()).most_common(1)
    exceptions = [f"{span} for {name}" for name, span in spans.items() if span != usual]
    what = "a task" if AVERAGE in table.header else "a cell"
    if len(exceptions) > _MAX_EXCEPTIONS:
        return f"n = {_span([n for found in sizes.values() for n in found])} questions {what}."
    return f"n = {usual} questions {what}" + (f" ({'; '.join(exceptions)})." if exceptions else ".")


def _span(sizes: Sequence[int]) -> str:
    return str(sizes[0]) if min(sizes) == max(sizes) else f"{min(sizes)} to {max(sizes)}"
