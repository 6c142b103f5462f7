"""How far a run holds up: its effective length, or its reach."""

from __future__ import annotations

from collections.abc import Iterator

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.report.estimates import comparable_points
from lm_eval_longcode.report.runs import Run, Section
from lm_eval_longcode.report.tables.headlines import extent_cell
from lm_eval_longcode.report.tables.table import Cell, Score, Table, heading
from lm_eval_longcode.results import trends
from lm_eval_longcode.results.diagnosis import length_span, sentences
from lm_eval_longcode.results.headline import MISSING
from lm_eval_longcode.results.means import Point, average, group_by, length_of, question_of

_MOST = 0.9  # of a length's questions; if fewer are asked at the others, the lengths' own scores may mislead
_INTERVAL = (
    "Its interval runs from the last step up to which that is shown, to the last before one where it is shown to fail."
)


def pairing_note(section: Section) -> str:
    if section.pairs_questions:
        return "Lengths are compared on the same questions, pair by pair."
    return "The questions differ between lengths, so a change with length may also come from the questions."


def effective_length_table(section: Section) -> Table:
    rows: list[list[Cell]] = []
    for run in section.runs:
        if not run.settings.has_context:
            continue
        found = run.headline.effective_length
        cells = _cells(section, run, run.points(), run.errors)
        rows.append([run.label, extent_cell(found), *cells, found.interval or MISSING])
        if shared := _fewer_shared_points(section, run):
            label = f"{run.label}, on the questions of all its lengths"
            rows.append([label, extent_cell(found), *_cells(section, run, shared, errors=[]), MISSING])
    note = sentences(
        f"The longest length up to which the mean of a run's tasks keeps {trends.KEPT_SHARE:.0%} of its value at the "
        "run's shortest length.",
        _INTERVAL,
        pairing_note(section),
    )
    header = ["run", "effective length", *section.lengths, "95% interval"]
    return Table("effective_length", "Effective length", note, header, rows, label_columns=2, groups_rows=False)


def _cells(section: Section, run: Run, points: list[Point], errors: list[Record]) -> list[Score]:
    by_length = group_by(points, length_of)
    cells = []
    for length in section.lengths:
        failed = [record for record in errors if record.length == length]
        cells.append(Score(average(by_length[length], run.headline.kinds, failed), section.unit))
    return cells


def _fewer_shared_points(section: Section, run: Run) -> list[Point]:
    """Return the points of the questions that all the run's lengths share, if those are markedly fewer than all."""
    if not section.pairs_questions or not run.scored:
        return []
    shared = comparable_points(section, run.asked, run.points(), run.headline.kinds)
    return shared if len({question_of(point.record) for point in shared}) < _MOST * run.headline.score.n else []


def uneven_length_notes(section: Section) -> Iterator[str]:
    """Warn that a table's lengths hold different questions."""
    uneven = {run: points for run in section.runs if (points := _fewer_shared_points(section, run))}
    if uneven:
        lengths = length_span(point.record.length for points in uneven.values() for point in points)
        yield (
            f"Not every question was scored at each of {lengths}, so a change between two lengths' scores may come "
            "from the questions. The curves, the slopes and the effective length compare the same questions."
        )


def reach_table(section: Section) -> Table:
    rows: list[list[Cell]] = []
    for run in section.runs:
        for column in section.columns if run.settings.has_context else ():
            kinds = section.kinds_of(column)
            if not set(kinds) <= set(run.headline.kinds):
                continue
            found = trends.reach(run.points(), kinds)
            at_base = average((point for point in run.points() if point.record.length == trends.REACH_BASE), kinds)
            cells: list[Cell] = [extent_cell(found), found.interval or MISSING, Score(at_base, section.unit)]
            rows.append([run.label, heading(column), *cells])
    note = sentences(
        f"The longest distance, in tokens, up to which the groups keep {trends.REACH_SHARE:.0%} of their own gain at "
        f"the length {trends.REACH_BASE}.",
        _INTERVAL,
    )
    header = ["run", "task", "reach", "95% interval", f"gain at {trends.REACH_BASE} (bits)"]
    return Table("reach", "Reach", note, header, rows, label_columns=2)
