import math

import numpy as np
import pytest
from scipy import stats

from lm_eval_longcode.report.statistics import Observation, estimate, holm


@pytest.mark.parametrize("sizes", [[14] * 35, [25, 25, 22, 15, 8, 6, 6, 6, 5, 4, 2, 1], [40, 30, 20, 20, 10]])
def test_the_paired_interval_covers_zero_as_often_as_it_should(sizes):
    """Each repository favours one of two equally good models."""
    rng, covered, naive = np.random.default_rng(0), 0, 0
    repos = np.repeat(np.arange(len(sizes)), sizes)
    for _ in range(1000):
        difficulty, leaning = rng.uniform(0.3, 0.7, len(sizes))[repos], rng.normal(0, 0.12, len(sizes))[repos]
        first, second = (rng.random(len(repos)) < difficulty + sign * leaning for sign in (1, -1))
        differences = first.astype(float) - second
        found = estimate(Observation("task", str(repo), "", d) for repo, d in zip(repos, differences, strict=True))
        covered += abs(found.mean) <= found.margin
        naive += abs(found.mean) <= 1.96 * stats.sem(differences)
    assert 920 <= covered <= 980 and naive < 920


def test_with_one_repository_the_clusters_are_contexts_and_the_test_is_students():
    values = [0.1, 0.5, 0.2, 0.9, 0.4]
    found = estimate(Observation("task", "repo", str(n), value) for n, value in enumerate(values))
    wanted = stats.ttest_1samp(values, 0)
    assert (found.p, found.mean + found.margin) == pytest.approx((wanted.pvalue, wanted.confidence_interval().high))


def test_an_average_is_the_plain_mean_of_its_tasks():
    data = [Observation("a", repo, "", 1) for repo in "xyxyxy"] + [Observation("b", repo, "", 0) for repo in "xy"]
    assert estimate(data)[:4] == (0.5, 0, 8, 2)
    assert math.isnan(estimate(data[:1]).margin) and estimate([]).n == 0


def test_holm():
    assert holm([0.04, 0.01, math.nan, 0.03]) == pytest.approx([0.06, 0.03, math.nan, 0.06], nan_ok=True)
