"""Means and contrasts with intervals that respect repositories, and the correction for many comparisons."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

ALPHA = 0.05
MIN_SAMPLES = 5  # for an interval, or for a point of a curve
MIN_CLUSTERS = 3  # for an interval
_ROUNDING = 1e-12


class Observation(NamedTuple):
    cell: Hashable  # whose mean it counts in: a task, or a task at one length
    repo: str
    context: str
    value: float
    question: Hashable = None  # where several samples ask the same one


class Estimate(NamedTuple):
    mean: float = math.nan
    margin: float = math.nan  # half the width of the 95% interval; NaN if the data give none
    n: int = 0  # questions; one that is asked at several lengths counts once
    clusters: int = 0
    p: float = math.nan  # two-sided, against a value of 0
    effective_n: float = 0.0  # the size of a plain sample that is as precise; below `n` if a small cell weighs much
    samples: int = 0
    errors: int = 0  # further samples that are missing from the mean, because they ended in an error
    bounds: tuple[float, float] | None = None  # with errors, the mean if all of those scored 0, and if all scored 1

    @property
    def has_enough_samples(self) -> bool:
        return self.effective_n > MIN_SAMPLES - _ROUNDING

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.margin)

    def interval(self, lowest: float, highest: float) -> tuple[float, float]:
        """Return the ends of the interval, held within the values that the quantity can take."""
        if not self.has_interval:
            return math.nan, math.nan
        return max(lowest, self.mean - self.margin), min(highest, self.mean + self.margin)


class _Variance(NamedTuple):
    value: float
    degrees_of_freedom: float


class _Contrast:
    """A weighted sum of the means of cells."""

    def __init__(self, data: Sequence[Observation], weights: Mapping[Hashable, float]) -> None:
        positions = {cell: position for position, cell in enumerate(weights)}
        self._cells = np.array([positions[item.cell] for item in data])
        self._values = np.array([item.value for item in data], dtype=float)
        self._weights = np.array(list(weights.values()))
        sizes = np.bincount(self._cells)
        self.value = float(self._weights @ (np.bincount(self._cells, self._values) / sizes))

    def jackknife(self, clusters: Sequence[Hashable]) -> _Variance | None:
        """Leave out one cluster at a time. None if a cell lies in one cluster, and so hides how clusters differ."""
        positions = {cluster: position for position, cluster in enumerate(dict.fromkeys(clusters))}
        count = len(positions)
        places = self._cells * count + np.array([positions[cluster] for cluster in clusters])
        size = len(self._weights) * count
        sums = np.bincount(places, self._values, size).reshape(-1, count)
        counts = np.bincount(places, minlength=size).reshape(-1, count)
        remaining = counts.sum(axis=1, keepdims=True) - counts
        if not remaining.all():
            return None
        without = self._weights @ ((sums.sum(axis=1, keepdims=True) - sums) / remaining)
        return _Variance((count - 1) / count * float(((without - self.value) ** 2).sum()), count - 1)


def estimate(observations: Iterable[Observation], weights: Mapping[Hashable, float] | None = None) -> Estimate:
    """Return a weighted sum of the cells' means, by default their plain mean, with a t-interval from a jackknife.

    The clusters are repositories; with one repository, or none known, they are questions or else contexts.
    Observations of cells that have no weight are left out, and a weighted cell without any gives an empty estimate.
    """
    data = list(observations)
    cells = dict.fromkeys(item.cell for item in data)
    if weights is None:
        weights = {cell: 1 / len(cells) for cell in cells}
    if not weights or not cells.keys() >= weights.keys():
        return Estimate()
    data = [item for item in data if item.cell in weights]
    contrast = _Contrast(data, weights)
    clusters: list[Hashable] = [item.repo for item in data]
    if len(set(clusters)) == 1:
        clusters = [item.question or item.context for item in data]
    n, effective_n = _count_questions(data, weights)
    found = Estimate(contrast.value, n=n, clusters=len(set(clusters)), effective_n=effective_n, samples=len(data))
    if not found.has_enough_samples or found.clusters < MIN_CLUSTERS:
        return found
    variance = contrast.jackknife(clusters)
    if variance is None:
        return found
    variance = _add_shared_contexts(variance, contrast, clusters, [item.context for item in data])
    error = math.sqrt(variance.value)
    if error < _ROUNDING:
        # All clusters agree exactly. That gives no interval, and only a sign test can weigh it.
        return found._replace(p=1.0 if abs(found.mean) < _ROUNDING else 2 * 0.5**found.clusters)
    margin = error * float(special.stdtrit(variance.degrees_of_freedom, 1 - ALPHA / 2))
    p = 2 * float(special.stdtr(variance.degrees_of_freedom, -abs(found.mean) / error))
    return found._replace(margin=margin, p=p)


def _count_questions(data: Sequence[Observation], weights: Mapping[Hashable, float]) -> tuple[int, float]:
    """Return how many questions the data hold, and how many of equal weight would be as precise."""
    questions = {(item.cell, item.question or position) for position, item in enumerate(data)}
    sizes = Counter(cell for cell, _ in questions)
    n = len({question for _, question in questions})
    effective_n = sum(map(abs, weights.values())) ** 2 / sum(weights[cell] ** 2 / sizes[cell] for cell in weights)
    return n, min(n, effective_n)


def _add_shared_contexts(
    variance: _Variance, contrast: _Contrast, clusters: Sequence[Hashable], contexts: Sequence[str]
) -> _Variance:
    """Two-way clustering: add the covariance of samples that share a context but not a cluster."""
    pairs = list(zip(clusters, contexts, strict=True))
    if len(set(pairs)) == len(set(contexts)):
        return variance
    by_context, by_both = contrast.jackknife(contexts), contrast.jackknife(pairs)
    if by_context is None or by_both is None or by_context.value <= by_both.value + _ROUNDING**2:
        return variance
    added = by_context.value - by_both.value
    total = variance.value + added
    satterthwaite = total**2 / (
        variance.value**2 / variance.degrees_of_freedom + added**2 / by_context.degrees_of_freedom
    )
    return _Variance(total, satterthwaite)


def slope_weights(positions: Sequence[float]) -> list[float]:
    """Return the weights that turn values at two or more positions into their least-squares slope."""
    centred = np.array(positions) - np.mean(positions)
    return [float(weight) for weight in centred / (centred**2).sum()]


def holm(p_values: Sequence[float]) -> list[float]:
    """Return Holm's adjusted p-values. A NaN stays one, and is not counted."""
    tested = [position for position, p in enumerate(p_values) if not math.isnan(p)]
    adjusted = [math.nan] * len(p_values)
    highest = 0.0
    for rank, position in enumerate(sorted(tested, key=p_values.__getitem__)):
        highest = min(1.0, max(highest, (len(tested) - rank) * p_values[position]))
        adjusted[position] = highest
    return adjusted


def holm_apart(tests: Sequence[tuple[Hashable, float]]) -> list[float]:
    """Return Holm's adjusted p-values, given each test's family and p-value. Families do not affect each other."""
    families = defaultdict(list)
    for family, p in tests:
        families[family].append(p)
    adjusted = {family: iter(holm(p_values)) for family, p_values in families.items()}
    return [next(adjusted[family]) for family, _ in tests]
