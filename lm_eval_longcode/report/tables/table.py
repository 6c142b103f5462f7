"""A table of the report, and how estimates are written in it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lm_eval_longcode.report.runs import AVERAGE
from lm_eval_longcode.results.headline import MISSING, PERCENT, ScoreUnit
from lm_eval_longcode.results.statistics import ALPHA, Estimate
from lm_eval_longcode.suites import KINDS

ALL = "all"  # stands where a task's title does, for a count over all tasks
TEST_HEADER = ["95% interval", "n", "p (Holm)", "verdict"]
_ERROR_MARK = "†"


class Numeral(str):
    """A cell that is a rounded number or an interval, with the exact values in the unit that is shown."""

    exact: tuple[float, ...]

    def __new__(cls, text: str, *exact: float) -> Numeral:
        numeral = super().__new__(cls, text)
        numeral.exact = exact
        return numeral


@dataclass
class Score:
    """A cell that holds a mean."""

    estimate: Estimate
    unit: ScoreUnit = PERCENT
    is_best: bool = False

    @property
    def value(self) -> str:
        return self.unit.write(self.estimate.mean)

    @property
    def margin(self) -> str | None:
        """Half the interval's width; None if there is no interval, or if it meets a bound and so is lopsided."""
        if not self.estimate.has_interval:
            return None
        # The figures as they are shown must stay within the bounds, and "± 0.0" would claim certainty.
        unit = self.unit
        value = float(self.value)
        margin = max(10**-unit.digits, float(unit.write(self.estimate.margin)))
        low, high = round(value - margin, unit.digits), round(value + margin, unit.digits)
        if low < unit.lowest * unit.scale or high > unit.highest * unit.scale:
            return None
        return f"{margin:.{unit.digits}f}"

    @property
    def ends(self) -> tuple[str, str] | None:
        if not self.estimate.has_interval:
            return None
        low, high = self.estimate.interval(self.unit.lowest, self.unit.highest)
        return self.unit.write(low), self.unit.write(high)

    @property
    def error_mark(self) -> str:
        """Marks a mean from which errors are missing, with the range in which the full one lies if there is one."""
        if self.estimate.bounds is None:
            return ""
        if self.unit != PERCENT:
            return _ERROR_MARK
        return _ERROR_MARK + "–".join(map(self.unit.write, self.estimate.bounds))

    @property
    def spread(self) -> str:
        interval = f"[{', '.join(self.ends)}]" if self.ends else ""
        return f"{f'± {self.margin}' if self.margin else interval} {self.error_mark}".strip()

    def __str__(self) -> str:
        if not self.estimate.n:
            return MISSING
        return " ".join(filter(None, [self.value, self.spread, f"(n={self.estimate.n})"]))


Cell = str | Score


@dataclass
class Table:
    name: str  # ends the names of its files
    title: str
    note: str  # says how to read it, and defines its terms
    header: list[str]
    rows: Sequence[Sequence[Cell]]
    label_columns: int = 1  # how many columns at the left name a row
    short_note: str = ""  # stands for the note in a LaTeX caption, where the paper defines the terms
    groups_rows: bool = True  # whether rows that begin with the same labels belong together
    warnings: list[str] = field(default_factory=list)  # on the page and in the caption

    def __post_init__(self) -> None:
        marked = [cell for row in self.rows for cell in row if isinstance(cell, Score) and cell.error_mark]
        if marked:
            warning = f"{_ERROR_MARK} marks a score that lacks the samples that ended in an error"
            if marked[0].unit == PERCENT:
                warning += ", and gives the range in which the full score lies"
            self.warnings.append(f"{warning}.")

    def warned(self, *warnings: str) -> Table:
        self.warnings += warnings
        return self

    @cached_property
    def text_rows(self) -> list[list[str]]:
        return [[str(cell) for cell in row] for row in self.rows]

    @cached_property
    def is_detail(self) -> list[bool]:
        """For each row, whether it is of a single task, and its run also has a row for the tasks together."""
        if "task" not in self.header:
            return [False] * len(self.rows)
        task = self.header.index("task")
        summed_up = {tuple(row[:task]) for row in self.text_rows if row[task] in (AVERAGE, ALL)}
        return [row[task] not in (AVERAGE, ALL) and tuple(row[:task]) in summed_up for row in self.text_rows]


def number(value: float, unit: ScoreUnit = PERCENT) -> Numeral:
    return Numeral(unit.write(value), value * unit.scale)


def whole(value: float) -> Numeral:
    return Numeral(MISSING if math.isnan(value) else f"{value:.0f}", value)


def signed(value: float, unit: ScoreUnit) -> Numeral:
    return Numeral(unit.write(value, sign="+"), value * unit.scale)


def signed_interval(difference: Estimate, unit: ScoreUnit) -> Numeral:
    low, high = difference.interval(unit.lowest - unit.highest, unit.highest - unit.lowest)
    text = f"[{signed(low, unit)}, {signed(high, unit)}]" if difference.has_interval else MISSING
    return Numeral(text, low * unit.scale, high * unit.scale)


def p_value(p: float) -> Numeral:
    if math.isnan(p):
        return Numeral(MISSING, p)
    shown = min(p, ALPHA - 0.001) if p < ALPHA else p  # Rounding must not carry it to the level.
    return Numeral("<0.001" if p < 0.001 else f"{shown:.3f}", p)


def is_blunted(found: Estimate, adjusted_p: float) -> bool:
    """Return whether the interval leaves out 0 although the corrected test finds nothing."""
    return found.has_interval and found.p < ALPHA <= adjusted_p


def tested_cells(
    found: Estimate, adjusted_p: float, unit: ScoreUnit, *, below: str, above: str, neither: str
) -> list[str]:
    """Return a difference and the cells under `TEST_HEADER`. The verdicts are for its being below or above 0."""
    verdict = neither
    if adjusted_p < ALPHA:
        verdict = above if found.mean > 0 else below
    elif is_blunted(found, adjusted_p):
        verdict += " after correction"
    return [signed(found.mean, unit), signed_interval(found, unit), str(found.n), p_value(adjusted_p), verdict]


def heading(column: str) -> str:
    return column if column == AVERAGE else KINDS[column].title
