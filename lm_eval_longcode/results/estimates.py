"""Estimates over samples: means by task and group, and how they change with length and distance."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.results.statistics import ALPHA, MIN_SAMPLES, Design, Estimate
from lm_eval_longcode.suites.judging import result_values

DEPTHS = ("0–20%", "20–40%", "40–60%", "60–80%", "80–100%")


class Point(NamedTuple):
    """A sample's score, or a difference of two."""

    record: Record
    value: float


def question_of(record: Record) -> tuple[str, str]:
    """Return what the samples of one question share, whatever their length."""
    return record.kind, record.question_id or record.id


def weighted_sum(
    points: Iterable[tuple[Hashable, Point]], weights: Mapping[Any, float], failed: Iterable[Hashable] = ()
) -> Estimate:
    """Return a weighted sum of the means of cells, such as tasks. Each point comes with its cell; `Design` says how."""
    codes: defaultdict[Hashable, int] = defaultdict(itertools.count().__next__, {None: -1})
    rows, values = [], []
    for cell, (record, value) in points:
        # An agent's samples of one repository all share its tree, so each stands for itself.
        context = record.context_id if record.length else record.id
        question = question_of(record) if record.question_id else None
        rows.append([codes[cell], codes[record.repo], codes[context], codes[question]])
        values.append(value)
    cells, repos, contexts, questions = np.array(rows, dtype=np.int64).reshape(-1, 4).T
    design = Design(cells, repos, contexts, questions, {codes[cell]: weight for cell, weight in weights.items()})
    return design.estimate(np.array(values, dtype=float), [codes[cell] for cell in failed])


def average(points: Iterable[Point], kinds: Sequence[str], errors: Iterable[Record] = ()) -> Estimate:
    """Return the plain mean of the tasks' means. It is empty if a task is missing, so that averages are alike.

    `errors` are the samples that would have counted in it, had they not ended in an error.
    """
    by_kind = ((point.record.kind, point) for point in points)
    return weighted_sum(by_kind, {kind: 1 / len(kinds) for kind in kinds}, [record.kind for record in errors])


def depth_of(record: Record) -> str | None:
    if record.depth is None:
        return None
    return DEPTHS[min(len(DEPTHS) - 1, int(record.depth * len(DEPTHS)))]


def distance_of(record: Record) -> str | None:
    """Return the shortest of the lengths that holds the mean distance from a group's definitions to its probes."""
    if not record.probes:
        return None
    distance = fmean(probe["distance"] for probe in record.probes)
    return next((name for name, window in WINDOWS.items() if distance <= window), list(WINDOWS)[-1])


def sorted_lengths(lengths: Iterable[str | None]) -> list[str]:
    present = set(lengths)
    return [length for length in WINDOWS if length in present]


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


def reliable_lengths(asked: Mapping[Cell, int], scored: Mapping[Cell, int], kinds: Sequence[str]) -> list[str]:
    """Return the lengths whose mean of the tasks can be relied on, given the counts of samples.

    That takes enough samples, and at least half of those asked: where few fit the window, they are the short ones.
    """
    lengths = []
    for length in WINDOWS:
        sizes = [scored.get((kind, length), 0) for kind in kinds]
        if all(sizes) and 2 * sum(sizes) >= sum(asked.get((kind, length), 0) for kind in kinds):
            effective_n = len(sizes) ** 2 / sum(1 / size for size in sizes)
            if round(effective_n, 9) >= MIN_SAMPLES:
                lengths.append(length)
    return lengths


def _changes_since(
    points: Sequence[Point], base: str, share: float, step_of: Callable[[Record], str | None]
) -> defaultdict[str | None, list[Point]]:
    """Return, step by step, each sample's value less `share` of that of the same question at the length `base`."""
    at_base = {question_of(record): value for record, value in points if record.length == base}
    changes = defaultdict(list)
    for record, value in points:
        if record.length != base and question_of(record) in at_base:
            changes[step_of(record)].append(Point(record, value - share * at_base[question_of(record)]))
    return changes


def effective_length(points: Sequence[Point], kinds: Sequence[str], lengths: Sequence[str]) -> Extent:
    """Return the longest of `lengths` up to which the score keeps `KEPT_SHARE` of that at the first.

    Where lengths ask the same questions, each is set against the first on the questions that were scored at both.
    """
    base, *longer = lengths
    if all(point.record.question_id for point in points):
        changes = _changes_since(points, base, KEPT_SHARE, lambda record: record.length)
        return _extent(base, {length: average(changes[length], kinds) for length in longer})
    by_cell = [((point.record.kind, point.record.length), point) for point in points]
    surplus = {}
    for length in longer:
        weights = {length: 1 / len(kinds), base: -KEPT_SHARE / len(kinds)}
        surplus[length] = weighted_sum(by_cell, {(kind, step): weights[step] for kind in kinds for step in weights})
    return _extent(base, surplus)


def reach(points: Sequence[Point], kinds: Sequence[str]) -> Extent:
    """Return the longest distance up to which the groups keep `REACH_SHARE` of their own gain at `REACH_BASE`."""
    at_base = average((point for point in points if point.record.length == REACH_BASE), kinds)
    if not at_base.n:
        return Extent(remark=f"no sample was scored at {REACH_BASE}")
    if doubt := doubt_about(at_base, REACH_BASE, "gain", "0"):
        return Extent(remark=doubt)
    changes = _changes_since(points, REACH_BASE, REACH_SHARE, distance_of)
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


NO_STDERR = "N/A"  # as the harness writes a standard error that does not exist


def table_row(
    tasks: Mapping[str, Sequence[Record]],
    keys: Sequence[str],
    weights: Mapping[str, float] | None = None,
    filter_name: str = "none",
) -> dict[str, Any]:
    """Return `score,none`, `score_stderr,none` and the like: the mean of the tasks' means, plain unless weighted.

    A key is left out unless every task has a value of it, so that the means of different runs are of the same tasks.
    """
    points = defaultdict(list)
    for name, records in tasks.items():
        for record in records:
            for key, value in result_values(record, keys).items():
                if value is not None:
                    points[key].append((name, Point(record, value)))
    row: dict[str, Any] = {}
    for key in keys:
        found = weighted_sum(points[key], weights or dict.fromkeys(tasks, 1 / len(tasks)))
        if found.n:
            row[f"{key},{filter_name}"] = found.mean
            row[f"{key}_stderr,{filter_name}"] = NO_STDERR if math.isnan(found.standard_error) else found.standard_error
    return row


def leaves(group_subtasks: Mapping[str, Sequence[str]], name: str) -> Iterator[str]:
    """Yield the tasks of a group and of the groups in it, given the `group_subtasks` of a run's results."""
    if name not in group_subtasks:
        yield name
    for member in group_subtasks.get(name, ()):
        yield from leaves(group_subtasks, member)
