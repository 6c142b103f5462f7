"""Means and contrasts with intervals that respect repositories, and the correction for many comparisons."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

ALPHA = 0.05
MIN_SAMPLES = 5  # for an interval, or for a point of a curve
MIN_CLUSTERS = 3  # for an interval
_ROUNDING = 1e-12
Codes = NDArray[np.int64]
Values = NDArray[np.float64]


class Estimate(NamedTuple):
    mean: float = math.nan
    margin: float = math.nan  # half the width of the 95% interval; NaN if the data give none
    n: int = 0  # questions; one that is asked at several lengths counts once
    clusters: int = 0
    p: float = math.nan  # two-sided, against a value of 0
    effective_n: float = 0.0  # the size of a plain sample that is as precise; below `n` if a small cell weighs much
    errors: int = 0  # further samples that are missing from the mean, because they ended in an error
    bounds: tuple[float, float] | None = None  # with errors, the mean if all of those scored 0, and if all scored 1
    standard_error: float = math.nan  # NaN where the margin is
    repos: int = 0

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


class _Jackknife:
    """Leaves out one cluster at a time."""

    def __init__(self, cells: Codes, clusters: Codes) -> None:
        clusters = _renumbered(clusters)
        self.count = int(clusters.max()) + 1
        self._places = cells * self.count + clusters
        self._size = (int(cells.max()) + 1) * self.count
        counts = np.bincount(self._places, minlength=self._size).reshape(-1, self.count)
        self._remaining = counts.sum(axis=1, keepdims=True) - counts

    def variance(self, values: Values, weights: Values, mean: float) -> _Variance | None:
        """None if a cell lies in one cluster, and so hides how clusters differ."""
        if not self._remaining.all():
            return None
        sums = np.bincount(self._places, values, self._size).reshape(-1, self.count)
        without = weights @ ((sums.sum(axis=1, keepdims=True) - sums) / self._remaining)
        return _Variance((self.count - 1) / self.count * float(((without - mean) ** 2).sum()), self.count - 1)


class Design:
    """How samples are laid out, and a weighted sum of their cells' means. It serves any number of sets of values.

    Each array has a code for each sample. A negative one in `questions` marks a sample that is its own question.
    The clusters are repositories; with one repository, or none known, they are questions or else contexts.
    Samples of cells that have no weight are left out, and a weighted cell without any gives an empty estimate.
    """

    def __init__(self, cells: Codes, repos: Codes, contexts: Codes, questions: Codes, weights: Mapping[int, float]):
        self._counts = Estimate()
        if not weights or not np.isin(list(weights), cells).all():
            return
        self._kept = np.isin(cells, list(weights))
        self._cells, repos, contexts = (_renumbered(codes[self._kept]) for codes in (cells, repos, contexts))
        self._codes = sorted(weights)
        self._weights = np.array([weights[cell] for cell in self._codes])
        questions = questions[self._kept]
        clusters = repos if repos.any() else _renumbered(np.where(questions >= 0, questions, -1 - contexts))
        self._by_cluster = _Jackknife(self._cells, clusters)
        pairs = _paired(clusters, contexts)
        # Two-way clustering is needed only where samples share a context but not a cluster.
        self._two_way = [_Jackknife(self._cells, codes) for codes in (contexts, pairs) if pairs.max() > contexts.max()]

        questions = _renumbered(np.where(questions >= 0, questions, -1 - np.arange(len(questions))))
        sizes = np.bincount(self._cells[np.unique(_paired(self._cells, questions), return_index=True)[1]])
        n = int(questions.max()) + 1
        effective_n = min(n, float(np.abs(self._weights).sum() ** 2 / (self._weights**2 / sizes).sum()))
        cluster_count, repo_count = self._by_cluster.count, int(repos.max()) + 1
        self._counts = Estimate(n=n, clusters=cluster_count, effective_n=effective_n, repos=repo_count)

    def estimate(self, values: Values, failed: Iterable[int] = ()) -> Estimate:
        """Return the weighted sum for these values of the samples, with a t-interval from a jackknife.

        `failed` has the cell of each further sample that would have counted, had it not ended in an error.
        """
        if not self._counts.n:
            return self._counts
        values = values[self._kept]
        sums, sizes = np.bincount(self._cells, values), np.bincount(self._cells)
        mean = float(self._weights @ (sums / sizes))
        found = self._counts._replace(mean=mean)
        errors = np.array(list(map(Counter(failed).__getitem__, self._codes)))
        if errors.any():
            low, high = (float(self._weights @ (total / (sizes + errors))) for total in (sums, sums + errors))
            found = found._replace(errors=int(errors.sum()), bounds=(low, high))
        if not found.has_enough_samples or found.clusters < MIN_CLUSTERS:
            return found
        variance = self._by_cluster.variance(values, self._weights, mean)
        if variance is None:
            return found
        if self._two_way:
            variance = _add_shared_contexts(
                variance, *(way.variance(values, self._weights, mean) for way in self._two_way)
            )
        error = math.sqrt(variance.value)
        if error < _ROUNDING:
            # All clusters agree exactly. That gives no interval, and only a sign test can weigh it.
            return found._replace(p=1.0 if abs(mean) < _ROUNDING else 2 * 0.5**found.clusters)
        margin = error * float(special.stdtrit(variance.degrees_of_freedom, 1 - ALPHA / 2))
        p = 2 * float(special.stdtr(variance.degrees_of_freedom, -abs(mean) / error))
        return found._replace(margin=margin, p=p, standard_error=error)


def _renumbered(codes: Codes) -> Codes:
    return np.unique(codes, return_inverse=True)[1]


def _paired(first: Codes, second: Codes) -> Codes:
    return _renumbered(first * (second.max() + 1) + second)


def _add_shared_contexts(variance: _Variance, by_context: _Variance | None, by_both: _Variance | None) -> _Variance:
    """Two-way clustering: add the covariance of samples that share a context but not a cluster."""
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


def holm_apart(tests: Sequence[tuple[Hashable, float]]) -> list[float]:
    """Return Holm's adjusted p-values within each family, given each test's family and p-value. A NaN stays one."""
    families = defaultdict(list)
    for position, (family, p) in enumerate(tests):
        if not math.isnan(p):
            families[family].append((p, position))
    adjusted = [math.nan] * len(tests)
    for tested in families.values():
        highest = 0.0
        for rank, (p, position) in enumerate(sorted(tested)):
            highest = adjusted[position] = min(1.0, max(highest, (len(tested) - rank) * p))
    return adjusted
