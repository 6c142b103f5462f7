import math

import numpy as np
import pytest
from scipy import stats

from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.report import frame
from lm_eval_longcode.report.lengths import slopes
from lm_eval_longcode.results import statistics
from lm_eval_longcode.results.estimates import Point, effective_length, reach, weighted_sum
from tests.support.runs import LENGTHS, make_record


def sample(task, repo, context, value, question=None):
    return task, Point(make_record(task, 0, length="8k", repo=repo, context_id=context, question_id=question), value)


def estimate(samples):
    tasks = dict(samples := list(samples))
    return weighted_sum(samples, {task: 1 / len(tasks) for task in tasks})


@pytest.mark.parametrize("sizes", [[14] * 35, [25, 25, 22, 15, 8, 6, 6, 6, 5, 4, 2, 1], [40, 30, 20, 20, 10]])
def test_the_paired_interval_covers_zero_as_often_as_it_should(sizes):
    """Each repository favours one of two equally good models."""
    rng, covered, naive = np.random.default_rng(0), 0, 0
    repos = np.repeat(np.arange(len(sizes)), sizes)
    design = statistics.Design(0 * repos, repos, 0 * repos, 0 * repos - 1, {0: 1.0})
    for _ in range(1000):
        difficulty, leaning = rng.uniform(0.3, 0.7, len(sizes))[repos], rng.normal(0, 0.12, len(sizes))[repos]
        first, second = (rng.random(len(repos)) < difficulty + sign * leaning for sign in (1, -1))
        differences = first.astype(float) - second
        found = design.estimate(differences)
        covered += abs(found.mean) <= found.margin
        naive += abs(found.mean) <= 1.96 * stats.sem(differences)
    assert 920 <= covered <= 980 and naive < 920


def test_with_one_repository_the_clusters_are_contexts_and_the_test_is_students():
    values = [0.1, 0.5, 0.2, 0.9, 0.4]
    found = estimate(sample("task", "repo", str(n), value) for n, value in enumerate(values))
    wanted = stats.ttest_1samp(values, 0)
    assert (found.p, found.mean + found.margin) == pytest.approx((wanted.pvalue, wanted.confidence_interval().high))


def test_with_one_repository_a_question_that_is_asked_at_several_lengths_counts_once():
    values = [0.1, 0.5, 0.2, 0.9, 0.4]
    data = [
        sample("task", "repo", f"{length}-{number}", value, f"q{number}")
        for length in LENGTHS
        for number, value in enumerate(values)
    ]
    assert estimate(data).p == pytest.approx(stats.ttest_1samp(values, 0).pvalue)


def test_an_average_is_the_plain_mean_of_its_tasks():
    data = [sample("a", repo, "", 1) for repo in "xyxyxy"] + [sample("b", repo, "", 0) for repo in "xy"]
    found = estimate(data)
    assert (found.mean, found.n, found.clusters, found.effective_n) == (0.5, 8, 2, 6) and estimate([]).n == 0


@pytest.mark.parametrize(
    ("repos", "values", "has_p"),
    [("abcd", [0, 1, 1, 0], False), ("aaabbb", [0, 1, 1, 0, 0, 1], False), ("abcdef", [1] * 6, True)],
    ids=["four samples", "two repositories", "all agree"],
)
def test_too_little_evidence_gives_no_interval(repos, values, has_p):
    found = estimate(sample("task", repo, "", value) for repo, value in zip(repos, values, strict=True))
    assert not found.has_interval and math.isnan(found.p) != has_p


class Design:
    """Samples as a dataset lays them out, with what is needed to draw scores for them."""

    def __init__(self, records):
        self.records, self.kinds = records, sorted({record.kind for record in records})
        self.doublings = np.array([LENGTHS.index(record.length) for record in records])

    def effect(self, rng, field, spread):
        """Return a random number for each sample, which is the same for those that agree in a field."""
        names, positions = np.unique([getattr(record, field) for record in self.records], return_inverse=True)
        return rng.uniform(-spread, spread, len(names))[positions]

    def points(self, values):
        return list(map(Point, self.records, values.astype(float).tolist()))

    def slopes(self, trials, by_question):
        """Return the report's slope for each row of scores. NaN stands for a sample that was not scored."""
        rows = frame.frame_of(
            frame.row_of([frame.Draw(record, None, [], {})]) | {"run": "m"} for record in self.records
        )
        rows = rows[["run", "kind", "length", "is_error", *(name for name in rows if name.endswith("_code"))]]
        samples = rows.iloc[np.tile(np.arange(len(rows)), len(trials))].reset_index(drop=True)
        samples["against"] = np.repeat(list(map(str, range(len(trials)))), len(rows))
        samples["score"] = np.concatenate(trials)
        return list(slopes(samples, {frame.AVERAGE: self.kinds}, by_question=by_question).values())


def other_questions_at_each_length():
    """As in v1: 35 repositories, of which some lack the shortest or the longest length."""
    records = []
    for step, length in enumerate(LENGTHS):
        repos = [range(27), range(33), range(1, 34), range(2, 35), range(7, 35)][step]
        records += [make_record("dra_t1", n, length=length, repo=f"r{repos[n % len(repos)]}") for n in range(100)]
    return Design(records)


def same_questions_at_each_length():
    """As in CodeLadder: 14 repositories, and contexts that hold ever more of the questions."""
    records = []
    for step, length in enumerate(LENGTHS):
        for number, place in enumerate(np.random.default_rng(step).permutation(126)):
            context = f"{length}-{place // [1, 2, 5, 9, 14][step]}"
            fields = {"repo": f"r{number % 14}", "question_id": f"q{number}", "context_id": context}
            records.append(make_record("callers", number, length=length, **fields))
    return Design(records)


def draw_scores(rng, design, true_slope, *, context_spread=0.0):
    """Repositories differ in their level and in their slope."""
    level = 0.55 + design.effect(rng, "repo", 0.1) + design.effect(rng, "context_id", context_spread)
    if design.records[0].question_id:
        level += design.effect(rng, "question_id", 0.08)
    chance = level + (true_slope + design.effect(rng, "repo", 0.04)) * (design.doublings - 2)
    return rng.random(len(chance)) < chance


@pytest.mark.parametrize(
    ("layout", "context_spread"),
    [(other_questions_at_each_length, 0), (same_questions_at_each_length, 0), (same_questions_at_each_length, 0.15)],
)
@pytest.mark.slow
def test_the_intervals_of_a_slope_and_of_a_difference_of_slopes_cover_the_truth(layout, context_spread):
    rng, design, trials = np.random.default_rng(0), layout(), 500
    by_question = design.records[0].question_id is not None
    draws = [1.0 * draw_scores(rng, design, true, context_spread=context_spread) for true in [-0.03, -0.01] * trials]
    first, second = np.array(draws[::2]), np.array(draws[1::2])
    for values, truth in [(first, -0.03), (first - second, -0.02)]:
        covered = sum(abs(found.mean - truth) <= found.margin for found in design.slopes(values, by_question))
        assert 0.92 <= covered / trials <= 0.98


def test_a_question_that_is_missing_at_a_length_does_not_tilt_a_paired_slope():
    design = same_questions_at_each_length()
    is_hard = np.array([int(record.question_id[1:]) % 2 for record in design.records])
    scores = np.where(is_hard & (design.doublings == 4), math.nan, 0.9 - 0.5 * is_hard - 0.05 * design.doublings)
    assert design.slopes([scores], by_question=True)[0].mean == pytest.approx(-0.05)
    assert design.slopes([scores], by_question=False)[0].mean == pytest.approx(0)


@pytest.mark.parametrize(
    ("planted", "shares"),
    [("32k", [1, 0.96, 0.9, 0.8, 0.65]), ("16k", [1, 0.86, 0.84, 0.84, 0.84]), ("128k", [1, 0.9, 0.88, 0.87, 0.86])],
    ids=["a steady fall", "on the edge", "just kept"],
)
@pytest.mark.slow
def test_a_planted_effective_length_lies_in_its_interval(planted, shares):
    rng, design, trials, covered, bounded = np.random.default_rng(0), other_questions_at_each_length(), 200, 0, 0
    for _ in range(trials):
        chance = (0.8 + design.effect(rng, "repo", 0.15)) * np.array(shares)[design.doublings]
        found = effective_length(design.points(rng.beta(6 * chance, 6 * (1 - chance))), design.kinds, LENGTHS)
        low, high = LENGTHS.index(found.shortest), LENGTHS.index(found.longest or "128k")
        assert low <= LENGTHS.index(found.length) <= high
        covered += low <= LENGTHS.index(planted) <= high
        bounded += high - low <= 2
    assert covered >= 0.9 * trials
    if planted == "32k":  # An interval that held every length would cover the truth too.
        assert bounded >= 0.9 * trials


def test_holm():
    tests = [("a", 0.04), ("a", 0.01), ("b", 0.02), ("a", math.nan), ("a", 0.03)]
    assert statistics.holm_apart(tests) == pytest.approx([0.06, 0.03, 0.02, math.nan, 0.06], nan_ok=True)


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["codeladder", "codereach"])
def test_a_planted_extent_of_paired_questions_lies_in_its_interval(suite):
    """The longest length asks only the hardest third of the questions."""
    rng, trials, covered, exact = np.random.default_rng(0), 200, 0, 0
    records = [r for r in same_questions_at_each_length().records if r.length != "128k" or int(r.question_id[1:]) < 42]
    design = Design(records)
    is_hard = np.array([int(record.question_id[1:]) < 42 for record in records])
    shares, planted = np.array([1, 0.95, 0.9, 0.9, 0.75]), "64k"
    if suite == "codereach":
        shares, planted = np.array([1, 0.8, 0.6, 0.4, 0.2]), "8k"
        for record, step in zip(records, design.doublings, strict=True):
            record.length, record.probes = list(WINDOWS)[step], [{"distance": 1500 * 2**step}]
    names = list(WINDOWS)
    for _ in range(trials):
        chance = (0.8 - 0.3 * is_hard + design.effect(rng, "repo", 0.1)) * shares[design.doublings]
        points = design.points(rng.beta(20 * chance, 20 * (1 - chance)))
        found = reach(points, design.kinds) if suite == "codereach" else effective_length(points, design.kinds, LENGTHS)
        covered += names.index(found.shortest) <= names.index(planted) <= names.index(found.longest or "1m")
        exact += found.length == planted
    assert covered >= 0.9 * trials and exact >= 0.8 * trials
