"""A table as plain numbers: unrounded, one to a cell, in the units that the table shows."""

from __future__ import annotations

import math

from lm_eval_longcode.core.tables import as_csv
from lm_eval_longcode.report.tables.table import Cell, Numeral, Score, Table
from lm_eval_longcode.results.headline import MISSING


def plain_csv(table: Table) -> str:
    """A score becomes the columns `NAME`, `NAME low`, `NAME high` and `NAME n`, and an interval its two ends."""
    rows = [[_fields(cell) for cell in row] for row in table.rows]
    columns = [
        (position, suffix)
        for position in range(len(table.header))
        for suffix in _suffixes([row[position] for row in rows])
    ]
    header = [f"{table.header[position]} {suffix}".strip() for position, suffix in columns]
    return as_csv(header, [[row[position].get(suffix, "") for position, suffix in columns] for row in rows])


def _suffixes(cells: list[dict[str, str]]) -> list[str]:
    return [suffix for suffix in ("", "low", "high", "n") if any(suffix in cell for cell in cells)] or [""]


def _fields(cell: Cell) -> dict[str, str]:
    if isinstance(cell, Score):
        unit, found = cell.unit, cell.estimate
        mean, low, high = (_plain(unit.scale * x) for x in (found.mean, *found.interval(unit.lowest, unit.highest)))
        return {"": mean, "low": low, "high": high, "n": str(found.n)}
    if isinstance(cell, Numeral):
        return dict(zip(("",) if len(cell.exact) == 1 else ("low", "high"), map(_plain, cell.exact), strict=True))
    return {} if cell in (MISSING, "") else {"": cell}


def _plain(value: float) -> str:
    return f"{value:.12g}" if math.isfinite(value) else ""
