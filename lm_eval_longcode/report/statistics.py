"""Means with intervals that respect repositories, and the correction for many comparisons."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats


class Observation(NamedTuple):
    task: str
    repo: str
    context: str
    value: float


class Estimate(NamedTuple):
    mean: float = math.nan
    margin: float = math.nan  # half the width of the 95% interval
    n: int = 0
    clusters: int = 0
    p: float = math.nan  # two-sided, against a mean of 0


@functools.cache
def _critical(freedom: int) -> float:
    return float(stats.t.ppf(0.975, freedom))


def estimate(observations: Iterable[Observation]) -> Estimate:
    """The plain mean of the tasks' means, with a jackknife that leaves out one repository at a time.

    With one repository, or none known, the clusters are contexts.
    """
    data = list(observations)
    if not data:
        return Estimate()
    by_repo = len({item.repo for item in data}) > 1
    _, rows = np.unique([item.task for item in data], return_inverse=True)
    _, columns = np.unique([item.repo if by_repo else item.context for item in data], return_inverse=True)
    sums, counts = np.zeros((2, rows.max() + 1, columns.max() + 1))
    np.add.at(sums, (rows, columns), [item.value for item in data])
    np.add.at(counts, (rows, columns), 1)
    clusters = sums.shape[1]
    total, size = sums.sum(axis=1, keepdims=True), counts.sum(axis=1, keepdims=True)
    mean = float((total / size).mean())
    if (counts == size).any():  # A task that lies in one cluster shows nothing of how clusters differ.
        return Estimate(mean, n=len(data), clusters=clusters)
    without = ((total - sums) / (size - counts)).mean(axis=0)
    error = math.sqrt((clusters - 1) / clusters * float(((without - mean) ** 2).sum()))
    if error < 1e-12:  # All clusters agree exactly, which only a sign test can weigh.
        return Estimate(mean, 0.0, len(data), clusters, 1.0 if abs(mean) < 1e-12 else 2 * 0.5**clusters)
    p = float(2 * stats.t.sf(abs(mean) / error, clusters - 1))
    return Estimate(mean, _critical(clusters - 1) * error, len(data), clusters, p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values. A NaN stays one, and is not counted."""
    order = sorted((n for n, p in enumerate(p_values) if not math.isnan(p)), key=p_values.__getitem__)
    adjusted, highest = [math.nan] * len(p_values), 0.0
    for rank, n in enumerate(order):
        adjusted[n] = highest = min(1.0, max(highest, (len(order) - rank) * p_values[n]))
    return adjusted
