"""Sorts what run folders hold into runs, and the runs into the sections in which they may be compared."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from lm_eval_longcode.core.record import SCORED, Record, all_draws
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.report import frame
from lm_eval_longcode.report.frame import AVERAGE, Draw, sample_key
from lm_eval_longcode.report.labels import Given, Naming, given_names, name_runs
from lm_eval_longcode.results.diagnosis import FEW, listed, symptoms_of
from lm_eval_longcode.results.estimates import sorted_lengths
from lm_eval_longcode.results.folders import read_together
from lm_eval_longcode.results.headline import Headline, rebuild_sentence
from lm_eval_longcode.results.settings import RunSettings
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.tasks import Task, all_groups

Role = Literal["model", "ceiling", "baseline", "floor"]


@dataclass(eq=False)
class Replicate:
    """A run under one seed. It may have been made by several commands that wrote to one folder."""

    folder: Path
    settings: RunSettings  # of its first task
    options: Mapping[str, Any]  # as they were logged. They tell where its data lay, and are never published.
    parts: list[RunSettings] = field(default_factory=list)  # one for each task of each command
    records: dict[str, Record] = field(default_factory=dict)  # by `sample_key`
    files: dict[str, Path | None] = field(default_factory=dict)  # likewise, the file that each came from
    draws: dict[str, list[Draw]] = field(default_factory=dict)  # likewise


class Run:
    """One row of the tables: one model under one setting, on one suite, with all its seeds."""

    def __init__(self, replicates: list[Replicate], naming: Naming) -> None:
        self.replicates = replicates
        self.name, self.label, self.step, self.training = naming
        self.settings = settings = replicates[0].settings
        self.parts = [part for replicate in replicates for part in replicate.parts]
        self.role = _role(settings)
        # Equal for the runs of one model, whatever their conditions.
        self.model_key = (settings.model, settings.revision, self.step, settings.is_baseline)
        self.asked = replicates[0].records
        self.logged = [record for replicate in replicates for record in replicate.records.values()]
        self.scored = frozenset(sample_key(record) for record in self.logged if record.status in SCORED)
        self.kinds = in_usual_order(record.kind for record in self.logged)
        self.headline = Headline(self.logged, self.parts)
        self.seeds = [replicate.settings.seed for replicate in replicates]
        if len(set(self.seeds)) < len(replicates):  # The harness has several seeds, and these differ in a later one.
            self.seeds = [f"{seed} #{number}" for number, seed in enumerate(self.seeds, 1)]


def _role(settings: RunSettings) -> Role:
    """A ceiling was handed the answer or its places, and a floor saw no code or gave no reply."""
    baseline = settings.model if settings.is_baseline else None
    if settings.context == "evidence" or baseline == "oracle":
        return "ceiling"
    if settings.context == "none" or baseline == "empty":
        return "floor"
    return "baseline" if baseline else "model"


class Section:
    """The runs of one suite on one dataset."""

    def __init__(self, name: str, runs: list[Run]) -> None:
        self.name, self.runs = name, runs  # The name begins those of its files.
        self.settings = settings = runs[0].settings  # for what all runs share: the suite and the dataset
        self.suite, self.is_official = settings.task.kind.suite, settings.task.official
        self.title = f"{self.suite.title}{' (official data)' if self.is_official else ''} on {settings.dataset_name}"
        self.score_title = self.suite.main_key.capitalize()
        self.caveat = "" if self.is_official else rebuild_sentence(self.suite)

        self.records: dict[str, Record] = {}  # one of each sample; if any run logged its texts, one that has them
        for key, record in (item for run in runs for item in run.asked.items()):
            if not self.records.setdefault(key, record).gold:
                self.records[key] = record
        records = self.records.values()
        self.kinds = in_usual_order(record.kind for record in records)
        self.lengths = sorted_lengths([*self.suite.lengths, *(record.length for record in records)])
        self.repos = len({record.repo for record in records})
        self.pairs_questions = self.suite.has_lengths and all(record.question_id for record in records)

        # A trial, such as a leftover `--limit 1`, scored a few samples a task beside a much larger run. A baseline
        # costs nothing and is often run on everything, so neither it nor a trial decides what the average is of.
        models = [run for run in runs if run.role == "model"] or runs
        sizes = {run: len(run.scored) / len(run.kinds) for run in runs}
        self.trials = [
            run for run in runs if sizes[run] < FEW and 4 * sizes[run] <= max(map(sizes.__getitem__, models))
        ]
        widest = max(models, key=lambda run: (run not in self.trials, len(run.kinds), len(run.scored)))
        self.main_task = AVERAGE if len(widest.kinds) > 1 else widest.kinds[0]  # the column that stands for the whole
        self.columns = {kind: [kind] for kind in self.kinds}
        if len(self.kinds) > 1:
            self.columns[AVERAGE] = widest.kinds if len(widest.kinds) > 1 else self.kinds

        trainings = defaultdict(list)  # the checkpoints of each, in the order of their steps
        for run in sorted((run for run in runs if run.step is not None), key=lambda run: run.step or 0):
            trainings[run.training].append(run)
        self.trainings = {name: steps for name, steps in trainings.items() if steps[0].step != steps[-1].step}

        self.logged = frame.frame_of(self._rows())  # a row for each run, seed and sample
        self.samples = frame.mean_over_seeds(self.logged)  # a row for each run and sample

    def _rows(self) -> Iterator[dict[str, Any]]:
        replicates = [replicate for run in self.runs for replicate in run.replicates]
        for key in self.records:  # Sample by sample, so that the scorer's caches hold the gold.
            for replicate in replicates:
                if key in replicate.records:
                    replicate.draws[key] = frame.draws_of(replicate.records[key])
        for run in self.runs:
            for seed, replicate in zip(run.seeds, run.replicates, strict=True):
                for key in replicate.records:
                    yield frame.row_of(replicate.draws[key]) | {"run": run.label, "seed": seed}

    def names_of(self, some: Collection[Run]) -> str:
        """Name some of its runs, as the subject of a sentence in the singular."""
        others = [run.label for run in self.runs if run not in some]
        if len(some) == 1 or len(others) >= len(some):
            return ("Each of " if len(some) > 1 else "") + listed([run.label for run in some])
        return f"Every run but {listed(others)}" if others else "Every run"

    def samples_of(self, *runs: Run) -> pd.DataFrame:
        return self.samples[self.samples["run"].isin([run.label for run in runs])]


def in_usual_order(kinds: Iterable[str]) -> list[str]:
    present = set(kinds)
    return [kind for kind in KINDS.names() if kind in present]


def load_sections(
    paths: Sequence[Path], tasks: Collection[Task] = (), labels: Mapping[str, str] = {}, steps: Mapping[str, int] = {}
) -> list[Section]:
    """Read the runs. `tasks` keeps only those. `labels` and `steps` go by a run's path or its model's name."""
    by_data = _read_replicates(paths, tasks)
    if not by_data and tasks:
        raise LongcodeError(f"No run has any of the tasks {', '.join(task.name for task in tasks)}. Change --tasks.")
    if not by_data:
        raise LongcodeError("These runs hold no samples, or only a baseline that their tasks do not have.")
    places = {(replicate.folder, replicate.settings.model) for found in by_data.values() for replicate in found}
    given = given_names(places, labels, steps)
    datasets = Counter(group for group, _ in by_data)
    sections = []
    for number, (group, data) in enumerate(sorted(by_data, key=lambda key: all_groups().index(key[0])), 1):
        rows: list[tuple[Given, list[Replicate]]] = []
        for replicate in sorted(by_data[group, data], key=lambda replicate: replicate.settings.is_baseline):
            _add_replicate(rows, given[replicate.folder, replicate.settings.model], replicate)
        namings = name_runs([(names, seeds[0].parts, len(seeds)) for names, seeds in rows])
        runs = [Run(seeds, naming) for (_, seeds), naming in zip(rows, namings, strict=True)]
        sections.append(Section(group if datasets[group] == 1 else f"{group}_{number}", runs))
    return sections


def _read_replicates(paths: Sequence[Path], tasks: Collection[Task]) -> dict[tuple[str, str], list[Replicate]]:
    """Return the replicates of each group of tasks and dataset's hash."""
    by_data: dict[tuple[str, str], list[Replicate]] = defaultdict(list)
    for folder, file in read_together(paths):
        for name, logged in file.records.items():
            settings = file.settings(name)
            if not logged or (tasks and settings.task not in tasks):
                continue
            records = {sample_key(record): record for record in logged}
            for draw in all_draws(logged):
                draw.symptoms = symptoms_of(draw)  # They are asked for several times.
            found = by_data[settings.task.group, settings.dataset_hash]
            replicate = next((other for other in reversed(found) if _continues(other, folder, settings, records)), None)
            if replicate is None:
                found.append(replicate := Replicate(folder, settings, file.facts(name)["options"]))
            replicate.parts.append(settings)
            replicate.records |= records
            replicate.files |= dict.fromkeys(records, file.path)
    return by_data


def _continues(earlier: Replicate, folder: Path, settings: RunSettings, samples: Collection[str]) -> bool:
    """Whether a task's samples are a further part of a run: of its folder, identity and seeds, and new to it."""
    is_alike = (earlier.settings.identity, earlier.settings.all_seeds) == (settings.identity, settings.all_seeds)
    return is_alike and earlier.folder == folder and earlier.records.keys().isdisjoint(samples)


def _add_replicate(rows: list[tuple[Given, list[Replicate]]], given: Given, replicate: Replicate) -> None:
    """Add it to the row that differs from it only in its seed, or else as a row of its own."""
    for names, seeds in rows:
        if (
            seeds[0].settings.identity == replicate.settings.identity
            and seeds[0].records.keys() == replicate.records.keys()
            and (names.label, names.step) == (given.label, given.step)
            and all(other.settings.all_seeds != replicate.settings.all_seeds for other in seeds)
        ):
            seeds.append(replicate)
            return
    rows.append((given, [replicate]))
