"""A run's means by task, and along length, depth, distance and language."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.report.runs import Run, SampleKey, Section
from lm_eval_longcode.results.means import DEPTHS, Point, average, depth_of, distance_of, group_by, length_of
from lm_eval_longcode.results.statistics import Estimate
from lm_eval_longcode.results.trends import on_shared_questions, usable_lengths
from lm_eval_longcode.suites import KINDS

Axis = Literal["length", "depth", "distance", "language"]
_STEP_OF: dict[Axis, Callable[[Record], str | None]] = {
    "length": length_of,
    "depth": depth_of,
    "distance": distance_of,
    "language": lambda record: LANGUAGES[record.language].result_name,
}


def differences(first: Run, second: Run, samples: Sequence[SampleKey]) -> list[Point]:
    """Return the first run's score less the second's, on samples that both scored."""
    pairs = zip(first.points_on(samples), second.points_on(samples), strict=True)
    return [Point(one.record, one.value - other.value) for one, other in pairs]


def task_means(section: Section, points: Sequence[Point]) -> list[Estimate]:
    """Return one estimate for each of the section's columns."""
    return [average(points, section.kinds_of(column)) for column in section.columns]


def own_means(section: Section, run: Run, metric: str = "score") -> list[Estimate]:
    """Return one estimate for each of the section's columns, on all the samples that the run scored."""
    return [run.mean(section.kinds_of(column), metric) for column in section.columns]


def steps_of(section: Section, axis: Axis) -> Sequence[str]:
    if axis == "length":
        return section.lengths
    if axis == "distance":
        return section.distances
    return section.languages if axis == "language" else DEPTHS


def kinds_along(section: Section, column: str, axis: Axis) -> list[str]:
    """Return the kinds of a column that have a place on the axis."""
    return [kind for kind in section.kinds_of(column) if axis != "depth" or KINDS[kind].has_depth]


def series(section: Section, run: Run, column: str, axis: Axis) -> list[Estimate]:
    """Return a run's score at each step of an axis, on all the samples that it scored there."""
    kinds = kinds_along(section, column, axis)
    step_of = _STEP_OF[axis]
    groups = group_by((point for point in run.points() if point.record.kind in kinds), step_of)
    return [
        average(groups[step], kinds, [record for record in run.errors if step_of(record) == step])
        for step in steps_of(section, axis)
    ]


def curve(section: Section, run: Run, column: str) -> list[Estimate]:
    """Return a run's score at each length, so that the lengths can be compared. An unusable length is empty."""
    kinds = section.kinds_of(column)
    by_length = group_by(comparable_points(section, run.asked, run.points(), kinds), length_of)
    return [average(by_length[length], kinds) for length in section.lengths]


def comparable_points(
    section: Section, asked: Sequence[Record], points: Sequence[Point], kinds: Sequence[str]
) -> list[Point]:
    """Return the points of the usable lengths. Where lengths ask the same questions, those scored at all of them."""
    points = [point for point in points if point.record.kind in kinds]
    lengths = usable_lengths(asked, kinds, points)
    if not section.pairs_questions:
        return [point for point in points if point.record.length in lengths]
    while lengths and not usable_lengths([], kinds, on_shared_questions(points, lengths)):
        lengths.pop()
    return on_shared_questions(points, lengths)
