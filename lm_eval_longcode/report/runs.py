"""The runs of a report, and the sections in which they may be compared."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.report.outcomes import Outcome, merge_seeds
from lm_eval_longcode.report.settings import RunSettings
from lm_eval_longcode.results.diagnosis import FEW, Counts, count
from lm_eval_longcode.results.headline import Headline, ScoreUnit, headline, unit_of
from lm_eval_longcode.results.means import Point, average, distance_of, sorted_lengths
from lm_eval_longcode.results.statistics import Estimate
from lm_eval_longcode.suites import KINDS, Suite

AVERAGE = "average"  # stands where a kind's name does, for the plain mean of the tasks
SampleKey = tuple[str, str]  # kind and id


def sample_key(record: Record) -> SampleKey:
    return record.kind, record.id


@dataclass(eq=False)
class Replicate:
    """A run under one seed. It may have been made by several commands that wrote to one folder."""

    folder: Path
    stamp: str
    parts: list[RunSettings] = field(default_factory=list)  # one for each task of each command
    outcomes: dict[SampleKey, Outcome] = field(default_factory=dict)

    @property
    def settings(self) -> RunSettings:
        return self.parts[0]


@dataclass(eq=False)
class Run:
    """One row of the tables: one model under one setting, on one benchmark, with all its seeds."""

    replicates: list[Replicate]
    name: str = ""  # for its headline; it does not depend on the other runs
    label: str = ""  # tells it from the other runs
    step: int | None = None  # of training, if the model is a checkpoint
    family: str = ""  # what the checkpoints of one training share in their names
    _points: dict[str, list[Point]] = field(default_factory=dict)
    _means: dict[tuple[str, ...], Estimate] = field(default_factory=dict)

    @property
    def settings(self) -> RunSettings:
        return self.replicates[0].settings

    @property
    def parts(self) -> list[RunSettings]:
        return [part for replicate in self.replicates for part in replicate.parts]

    @property
    def model_key(self) -> tuple[object, ...]:
        """Equal for the runs of one model, whatever their conditions."""
        return self.settings.model, self.settings.revision, self.step, self.settings.is_baseline

    @property
    def is_contender(self) -> bool:
        """Whether it is a model, and no baseline, memorisation check or ceiling."""
        return self.settings.is_ranked and not self.settings.is_baseline

    @cached_property
    def outcomes(self) -> dict[SampleKey, Outcome]:
        first = self.replicates[0].outcomes
        if len(self.replicates) == 1:
            return first
        return {key: merge_seeds([replicate.outcomes[key] for replicate in self.replicates]) for key in first}

    @cached_property
    def scored(self) -> dict[SampleKey, Outcome]:
        return {key: outcome for key, outcome in self.outcomes.items() if outcome.values}

    @cached_property
    def records(self) -> list[Record]:
        """The record of every draw under every seed."""
        return [draw.record for outcome in self.outcomes.values() for draw in outcome.draws]

    @cached_property
    def logged(self) -> list[Record]:
        """The record of every sample under every seed, each with its draws in it."""
        return [outcome.record for replicate in self.replicates for outcome in replicate.outcomes.values()]

    @cached_property
    def asked(self) -> list[Record]:
        """One record for each sample, scored or not."""
        return [outcome.record for outcome in self.outcomes.values()]

    @cached_property
    def errors(self) -> list[Record]:
        return [record for record in self.asked if record.status == "error"]

    @cached_property
    def counts(self) -> Counts:
        return count(self.logged)

    @cached_property
    def headline(self) -> Headline:
        return headline(self.logged, self.settings.facts)

    def points(self, metric: str = "score") -> list[Point]:
        if metric not in self._points:
            outcomes = (outcome for outcome in self.scored.values() if metric in outcome.values)
            self._points[metric] = [Point(outcome.record, outcome.values[metric]) for outcome in outcomes]
        return self._points[metric]

    def mean(self, kinds: Sequence[str], metric: str = "score") -> Estimate:
        """Return the plain mean of some tasks, on all the samples that it scored."""
        key = (metric, *kinds)
        if key not in self._means:
            self._means[key] = average(self.points(metric), kinds, self.errors)
        return self._means[key]

    def points_on(self, samples: Iterable[SampleKey]) -> list[Point]:
        outcomes = (self.scored[key] for key in samples)
        return [Point(outcome.record, outcome.values["score"]) for outcome in outcomes]

    @cached_property
    def samples_a_task(self) -> float:
        return len(self.scored) / len(kinds_in([self]))


@dataclass(eq=False)
class Section:
    """The runs of one suite on one dataset."""

    suite: Suite
    official: bool
    dataset: str
    hash: str
    prompt_version: str
    name: str  # begins the names of its files
    runs: list[Run]

    @property
    def title(self) -> str:
        if self.official:
            return f"{self.suite.title} (official data) on {self.dataset}"
        return f"{self.suite.title} on {self.dataset}"

    @property
    def unit(self) -> ScoreUnit:
        return unit_of(self.suite)

    @cached_property
    def families(self) -> dict[str, list[Run]]:
        """The checkpoints of each training that has two or more, in the order of their steps."""
        families = defaultdict(list)
        for run in sorted(self.runs, key=lambda run: run.step or 0):
            if run.step is not None:
                families[run.family].append(run)
        return {name: runs for name, runs in families.items() if runs[0].step != runs[-1].step}

    @cached_property
    def kinds(self) -> list[str]:
        return kinds_in(self.runs)

    @cached_property
    def trials(self) -> list[Run]:
        """The runs that scored only a few samples a task, beside a much larger one: a leftover `--limit 1`."""
        # A baseline costs nothing and is often run on everything, which does not make a model's run a small one.
        largest = max(run.samples_a_task for run in self._contenders)
        return [run for run in self.runs if run.samples_a_task < FEW and 4 * run.samples_a_task <= largest]

    @cached_property
    def _model_kinds(self) -> list[str]:
        """The tasks of the model that ran the most. A task that only a baseline or a trial ran is not among them."""
        runs = [run for run in self._contenders if run not in self.trials] or self._contenders
        return kinds_in([max(runs, key=lambda run: (len(kinds_in([run])), len(run.scored)))])

    @property
    def averaged_kinds(self) -> list[str]:
        return self._model_kinds if len(self._model_kinds) > 1 else self.kinds

    @property
    def columns(self) -> list[str]:
        return [*self.kinds, AVERAGE] if len(self.kinds) > 1 else self.kinds

    @property
    def headline(self) -> str:
        """The column that stands for the whole: the average, or the only task that the models ran."""
        return AVERAGE if len(self._model_kinds) > 1 else self._model_kinds[0]

    def kinds_of(self, column: str) -> list[str]:
        return self.averaged_kinds if column == AVERAGE else [column]

    @cached_property
    def lengths(self) -> list[str]:
        return sorted_lengths([*self.suite.lengths, *(record.length for record in self._records)])

    @cached_property
    def distances(self) -> list[str]:
        return sorted_lengths(map(distance_of, self._records))

    @cached_property
    def languages(self) -> list[str]:
        present = {LANGUAGES[record.language].result_name for record in self._records}
        return [name for name in LANGUAGES.names() if name in present or name in self.suite.languages]

    @cached_property
    def repos(self) -> list[str]:
        return sorted({record.repo for record in self._records})

    @cached_property
    def pairs_questions(self) -> bool:
        """Whether its lengths ask the same questions."""
        return self.suite.has_lengths and all(record.question_id for record in self._records)

    @property
    def _contenders(self) -> list[Run]:
        return [run for run in self.runs if run.is_contender] or self.runs

    @cached_property
    def _records(self) -> list[Record]:
        return [record for run in self.runs for record in run.asked]


def kinds_in(runs: Iterable[Run]) -> list[str]:
    """Return the kinds of task that any of the runs has, in their usual order."""
    present = {kind for run in runs for kind, _ in run.outcomes}
    return [kind for kind in KINDS.names() if kind in present]
