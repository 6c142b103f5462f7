"""Means of samples' scores, and the places of a sample on the axes of length, depth and distance."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.results.statistics import Estimate, Observation, estimate

DEPTHS = ("0–20%", "20–40%", "40–60%", "60–80%", "80–100%")


class Point(NamedTuple):
    """A sample's score, or a difference of two."""

    record: Record
    value: float


def question_of(record: Record) -> tuple[str, str]:
    """Return what the samples of one question share, whatever their length."""
    return record.kind, record.question_id or record.id


def observe(point: Point, cell: Hashable) -> Observation:
    record = point.record
    # An agent's samples of one repository all share its tree, so each stands for itself.
    context = record.context_id if record.length else record.id
    return Observation(cell, record.repo, context, point.value, question_of(record) if record.question_id else None)


def average(points: Iterable[Point], kinds: Sequence[str], errors: Iterable[Record] = ()) -> Estimate:
    """Return the plain mean of the tasks' means. It is empty if a task is missing, so that averages are alike.

    `errors` are the samples that would have counted in it, had they not ended in an error.
    """
    observations = [observe(point, point.record.kind) for point in points if point.record.kind in kinds]
    return estimate(observations, {kind: 1 / len(kinds) for kind in kinds}, [record.kind for record in errors])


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
