"""Which runs are ranked together, on which samples, and how each pair of them differs there."""

from __future__ import annotations

import itertools
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lm_eval_longcode.report.estimates import differences
from lm_eval_longcode.report.runs import AVERAGE, Run, SampleKey, Section
from lm_eval_longcode.results.means import average, sorted_lengths
from lm_eval_longcode.results.statistics import Estimate, holm_apart
from lm_eval_longcode.suites import KINDS

_MAX_ERRORS = 0.1  # of a ranking's samples at a length, in a run that joins it


class Comparison(NamedTuple):
    first: Run
    second: Run
    column: str
    difference: Estimate
    adjusted_p: float  # by Holm's method, over the ranking's main tests or over those of its tasks


@dataclass(eq=False)
class Ranking:
    """Runs on one set of samples. Its sentence, its order, its bold and its paired tests all rest on those."""

    samples: list[SampleKey]
    members: list[Run]
    newcomers: list[Run]  # the members that no wider ranking holds
    baselines: list[Run]  # those that are no members, and scored all the samples too

    @cached_property
    def kinds(self) -> list[str]:
        present = {kind for kind, _ in self.samples}
        return [kind for kind in KINDS.names() if kind in present]

    @cached_property
    def lengths(self) -> list[str]:
        return sorted_lengths(point.record.length for point in self.members[0].points_on(self.samples))

    @property
    def columns(self) -> dict[str, list[str]]:
        """The tasks of each column. The last column is the one that ranks."""
        columns = {kind: [kind] for kind in self.kinds}
        return columns | {AVERAGE: self.kinds} if len(self.kinds) > 1 else columns

    @cached_property
    def scores(self) -> dict[Run, Estimate]:
        return {run: average(run.points_on(self.samples), self.kinds) for run in [*self.members, *self.baselines]}

    @cached_property
    def runs(self) -> list[Run]:
        """The members, best first."""
        return sorted(self.members, key=lambda run: -self.scores[run].mean)

    @property
    def best_baseline(self) -> Run | None:
        return max(self.baselines, key=lambda run: self.scores[run].mean, default=None)

    def rank(self, run: Run) -> int:
        """Return the place that a run has, or would have. Equal scores share one."""
        return 1 + sum(self.scores[other].mean > self.scores[run].mean + 1e-12 for other in self.members)

    @property
    def pairs(self) -> list[tuple[Run, Run]]:
        """The pairs that no wider ranking compares."""
        return [pair for pair in itertools.combinations(self.members, 2) if set(pair) & set(self.newcomers)]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        found = []
        for first, second in self.pairs:
            points = differences(first, second, self.samples)
            found += [(first, second, column, average(points, kinds)) for column, kinds in self.columns.items()]
        adjusted = holm_apart([(column == AVERAGE, difference.p) for _, _, column, difference in found])
        return [Comparison(*row, p) for row, p in zip(found, adjusted, strict=True)]

    def main_test(self, first: Run, second: Run) -> Comparison:
        """Return the comparison of two runs in the column that ranks, as the first less the second."""
        *_, row = (row for row in self.comparisons if {row.first, row.second} == {first, second})
        if row.first is first:
            return row
        return row._replace(first=first, second=second, difference=row.difference._replace(mean=-row.difference.mean))


def compared_runs(section: Section) -> list[Run]:
    """Return the models that had to find their answers in the code; with fewer than two of them, the baselines too."""
    runs = [run for run in section.runs if run.settings.is_ranked and run.scored]
    models = [run for run in runs if run.is_contender]
    return models if len(models) > 1 else runs


def rank_runs(section: Section) -> list[Ranking]:
    """Return the main ranking, and then narrower ones for the runs that stand apart from it.

    Each takes the samples that the widest pair of runs shares, of which one is not yet ranked, and all the runs that
    have those samples. So a run that lacks some of them changes nothing in it.
    """
    candidates = compared_runs(section)
    baselines = [run for run in section.runs if run.settings.is_baseline and run.settings.is_ranked]
    pairs = [pair for pair in itertools.combinations(candidates, 2) if pair[0].scored.keys() & pair[1].scored]
    rankings = []
    waiting = set(candidates)
    for first, second in sorted(pairs, key=lambda pair: _breadth(section, *pair), reverse=True):
        if first in waiting or second in waiting:
            samples, members = _widen(first, second, candidates)
            able = [run for run in baselines if run not in candidates and all(key in run.scored for key in samples)]
            rankings.append(Ranking(samples, members, [run for run in members if run in waiting], able))
            waiting -= set(members)
    return rankings


def _breadth(section: Section, first: Run, second: Run) -> tuple[bool, bool, int, int]:
    """Order pairs by the tasks and lengths that they share, and then by the samples.

    Two baselines are often run on everything, and a trial on a little of everything. Neither may set a model apart.
    """
    shared = first.scored.keys() & second.scored
    cells = {(kind, first.scored[kind, name].record.length) for kind, name in shared}
    has_trial = first in section.trials or second in section.trials
    return first.is_contender or second.is_contender, not has_trial, len(cells), len(shared)


def _widen(first: Run, second: Run, candidates: list[Run]) -> tuple[list[SampleKey], list[Run]]:
    """Return all the runs that have the samples which two runs share, and those samples less any run's errors."""
    shared = [key for key in first.scored if key in second.scored]
    lengths = Counter(first.scored[key].record.length for key in shared)
    members = [run for run in candidates if _has_samples(run, shared, lengths)]
    samples = [key for key in shared if all(key in run.scored for run in members)]
    return (samples, members) if samples else (shared, [first, second])


def _has_samples(run: Run, samples: list[SampleKey], lengths: Counter[str | None]) -> bool:
    """Return whether a run scored all the samples, but for a few errors."""
    missing = [run.outcomes.get(key) for key in samples if key not in run.scored]
    errors = Counter(outcome.record.length for outcome in missing if outcome and outcome.record.status == "error")
    return errors.total() == len(missing) and all(errors[length] <= _MAX_ERRORS * lengths[length] for length in errors)
