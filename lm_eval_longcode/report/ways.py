"""One model's ways of getting at the code (all of it, retrieved, with tools, and so on), on the same questions."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from lm_eval_longcode.report.estimates import comparable_points
from lm_eval_longcode.report.runs import Run, SampleKey, Section, kinds_in, sample_key
from lm_eval_longcode.results.means import average
from lm_eval_longcode.results.statistics import Estimate
from lm_eval_longcode.results.trends import usable_lengths

_ORDER = ("full", "retrieved", "tools", "evidence", "none")


class Way(NamedTuple):
    run: Run
    kinds: list[str]  # those that all the model's ways ran
    samples: dict[str, list[SampleKey]]  # by length; the same for all the ways that have that length
    shared: list[SampleKey]  # those that all the ways scored

    @property
    def scores(self) -> dict[str, Estimate]:
        return {length: average(self.run.points_on(keys), self.kinds) for length, keys in self.samples.items()}

    @property
    def score(self) -> Estimate:
        return average(self.run.points_on(self.shared), self.kinds)

    @property
    def paid(self) -> float:
        return self.paid_on(self.shared)

    def paid_on(self, samples: Sequence[SampleKey]) -> float:
        """Return the mean tokens of a sample that cost their full price: those of replies, and of prompts uncached."""
        fresh = self.mean("prompt_tokens", samples) - self.mean("cached_tokens", samples)
        return fresh + self.mean("completion_tokens", samples)

    def mean(self, key: str, samples: Sequence[SampleKey]) -> float:
        """Return the mean of one of the outcomes' values, or NaN if no sample has it."""
        values = [self.run.scored[sample].values for sample in samples]
        present = [row[key] for row in values if key in row]
        return fmean(present) if present else math.nan


def ways_of(section: Section) -> list[list[Way]]:
    """Return the ways of each model that ran in several, not counting one that has only a memorisation check."""
    models = defaultdict(list)
    for run in sorted(section.runs, key=lambda run: _ORDER.index(run.settings.context)):
        if run.scored and run not in section.trials:
            models[run.model_key].append(run)
    found = []
    for runs in models.values():
        if len(runs) > 1 and any(run.settings.context not in ("full", "none") for run in runs):
            found.append(_pair(section, runs))
    return found


def _pair(section: Section, runs: Sequence[Run]) -> list[Way]:
    kinds = [kind for kind in section.kinds if all(kind in kinds_in([run]) for run in runs)]
    lengths = {run: usable_lengths(run.asked, kinds, run.points()) if kinds else [] for run in runs}
    points = {}
    for run in runs:
        for point in run.points():
            key = sample_key(point.record)
            length = point.record.length
            able = [other for other in runs if length in lengths[other]]
            if run in able and all(key in other.scored for other in able):
                points[key] = point
    samples = defaultdict(list)
    for record, _ in comparable_points(section, [], list(points.values()), kinds) if kinds else ():
        samples[record.length].append(sample_key(record))
    # The score over all lengths needs no pairing of lengths, so it takes every sample that all the ways scored.
    shared = [key for key in runs[0].scored if key[0] in kinds and all(key in run.scored for run in runs)]
    return [
        Way(run, kinds, {length: samples[length] for length in lengths[run] if samples[length]}, shared) for run in runs
    ]
