"""How a score changes with length, distance and depth: slopes, the effective length, the reach, and the middle."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.results.means import (
    DEPTHS,
    Point,
    average,
    depth_of,
    distance_of,
    group_by,
    length_of,
    observe,
    question_of,
    sorted_lengths,
)
from lm_eval_longcode.results.statistics import ALPHA, MIN_SAMPLES, Estimate, estimate, slope_weights

KEPT_SHARE = 0.85  # of the shortest length's score, within the effective length
REACH_SHARE = 0.5  # of the gain at `REACH_BASE`, within the reach
REACH_BASE = "2k"
Cell = tuple[str, str | None]  # a kind and a length


class Extent(NamedTuple):
    """An effective length, or a reach."""

    length: str | None = None
    # The ends of its 95% interval. `shortest` is None if the data give none, and `longest` if it has no upper end.
    shortest: str | None = None
    longest: str | None = None
    first_failing: str | None = None  # None if the score held wherever it was measured
    remark: str = ""  # why there is no length, or what limits it

    @property
    def text(self) -> str:
        if self.length is None:
            return "not measured"
        return self.length if self.first_failing else f"at least {self.length}"

    @property
    def interval(self) -> str:
        if self.shortest is None:
            return ""
        if self.longest is None:
            return f"{self.shortest} or more"
        return self.shortest if self.shortest == self.longest else f"{self.shortest} to {self.longest}"


def usable_lengths(asked: Iterable[Record], kinds: Sequence[str], points: Iterable[Point]) -> list[str]:
    """Return the lengths at which `points` give a mean of the tasks that can be relied on."""
    asked_at = Counter((record.kind, record.length) for record in asked)
    return reliable_lengths(asked_at, Counter((record.kind, record.length) for record, _ in points), kinds)


def reliable_lengths(asked: Mapping[Cell, int], scored: Mapping[Cell, int], kinds: Sequence[str]) -> list[str]:
    """A length needs enough samples, and half of those asked: where few fit the window, they are the short ones."""
    lengths = []
    for length in WINDOWS:
        sizes = [scored.get((kind, length), 0) for kind in kinds]
        if all(sizes) and 2 * sum(sizes) >= sum(asked.get((kind, length), 0) for kind in kinds):
            effective_n = len(sizes) ** 2 / sum(1 / size for size in sizes)
            if round(effective_n, 9) >= MIN_SAMPLES:
                lengths.append(length)
    return lengths


def on_shared_questions(points: Iterable[Point], lengths: Sequence[str]) -> list[Point]:
    """Return the points at `lengths` whose question has one at each of them."""
    points = [point for point in points if point.record.length in lengths]
    times = Counter(question_of(point.record) for point in points)
    return [point for point in points if times[question_of(point.record)] == len(lengths)]


def length_contrast(points: Iterable[Point], kinds: Sequence[str], weights: Mapping[str, float]) -> Estimate:
    """Return a weighted sum of the lengths' scores, each of which is the plain mean of the tasks."""
    cells: dict[Hashable, float] = {
        (kind, length): weight / len(kinds) for kind in kinds for length, weight in weights.items()
    }
    wanted = (point for point in points if (point.record.kind, point.record.length) in cells)
    return estimate((observe(point, (point.record.kind, point.record.length)) for point in wanted), cells)


def changes_since(points: Sequence[Point], base: str, share: float = 1.0) -> list[Point]:
    """Return each sample's value, less `share` of that of the same question at the length `base`."""
    at_base = {question_of(record): value for record, value in points if record.length == base}
    changes = []
    for record, value in points:
        if record.length != base and question_of(record) in at_base:
            changes.append(Point(record, value - share * at_base[question_of(record)]))
    return changes


def slope(points: Sequence[Point], kinds: Sequence[str], lengths: Sequence[str], *, by_question: bool) -> Estimate:
    """Return the least-squares slope of the lengths' scores, per doubling of length.

    With `by_question`, each score is first taken relative to the same question's at the shortest length, so that a
    question that is missing at some length does not pass its difficulty off as an effect of length.
    """
    if len(lengths) < 2:
        return Estimate()
    weights = dict(zip(lengths, slope_weights([math.log2(WINDOWS[length]) for length in lengths]), strict=True))
    if by_question:
        points = changes_since([point for point in points if point.record.kind in kinds], lengths[0])
        del weights[lengths[0]]  # The change there is 0.
    return length_contrast(points, kinds, weights)


def effective_length(points: Sequence[Point], kinds: Sequence[str], lengths: Sequence[str]) -> Extent:
    """Return the longest of `lengths` up to which the score keeps `KEPT_SHARE` of that at the first.

    Where lengths ask the same questions, each is set against the first on the questions that were scored at both.
    """
    base, *longer = lengths
    if all(point.record.question_id for point in points):
        changes = group_by(changes_since(points, base, KEPT_SHARE), length_of)
        surplus = {length: average(changes[length], kinds) for length in longer}
    else:
        surplus = {length: length_contrast(points, kinds, {length: 1, base: -KEPT_SHARE}) for length in longer}
    return _extent(base, surplus)


def reach(points: Sequence[Point], kinds: Sequence[str]) -> Extent:
    """Return the longest distance up to which the groups keep `REACH_SHARE` of their own gain at `REACH_BASE`."""
    at_base = average((point for point in points if point.record.length == REACH_BASE), kinds)
    if not at_base.n:
        return Extent(remark=f"no sample was scored at {REACH_BASE}")
    if doubt := doubt_about(at_base, REACH_BASE, "gain", "0"):
        return Extent(remark=doubt)
    changes = group_by(changes_since(points, REACH_BASE, REACH_SHARE), distance_of)
    distances = [distance for distance in sorted_lengths(changes) if distance != REACH_BASE]
    return _extent(REACH_BASE, {distance: average(changes[distance], kinds) for distance in distances})


def doubt_about(lead: Estimate, base: str, value: str, floor: str) -> str:
    """Say why a value cannot be the base of an extent, given its lead over the floor. Empty if it can."""
    if lead.mean > 0 and math.isnan(lead.p):
        return f"too few samples at {base}"
    return "" if lead.mean > 0 and lead.p < ALPHA else f"its {value} at {base} is not clearly above {floor}"


def _extent(base: str, surplus: Mapping[str, Estimate]) -> Extent:
    """Return the last step before the first whose surplus is negative. Steps with too few questions are passed over.

    The interval runs from the last step up to which all are shown to hold, to the last before one is shown to fail.
    """
    longer = [step for step, found in surplus.items() if found.has_enough_samples]
    if not longer:
        return Extent(remark=f"too few samples beyond {base}")
    steps = [base, *longer]
    failing = [step for step in longer if surplus[step].mean < -1e-12]
    found = Extent(_last_before(steps, failing), first_failing=failing[0] if failing else None)
    if any(math.isnan(surplus[step].p) for step in longer):
        return found
    not_shown_to_hold = [step for step in longer if step in failing or surplus[step].p >= ALPHA]
    shown_to_fail = [step for step in failing if surplus[step].p < ALPHA]
    longest = _last_before(list(WINDOWS), shown_to_fail) if shown_to_fail else None
    return found._replace(shortest=_last_before(steps, not_shown_to_hold), longest=longest)


def _last_before(lengths: Sequence[str], stops: Sequence[str]) -> str:
    return lengths[lengths.index(stops[0]) - 1] if stops else lengths[-1]


def middle_against_ends(points: Iterable[Point], kinds: Sequence[str]) -> Estimate:
    """Return the score in the middle depth bin, less the mean of those in the first and the last."""
    weights = {DEPTHS[0]: -0.5, DEPTHS[len(DEPTHS) // 2]: 1.0, DEPTHS[-1]: -0.5}
    cells: dict[Hashable, float] = {
        (kind, depth): weight / len(kinds) for kind in kinds for depth, weight in weights.items()
    }
    wanted = (point for point in points if point.record.kind in kinds)
    return estimate((observe(point, (point.record.kind, depth_of(point.record))) for point in wanted), cells)
