"""Sorts what run folders hold into runs, and the runs into sections."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.report.labels import Labeller
from lm_eval_longcode.report.outcomes import outcome_of
from lm_eval_longcode.report.runs import Replicate, Run, Section, sample_key
from lm_eval_longcode.report.settings import RunSettings, read_settings
from lm_eval_longcode.results.diagnosis import listed
from lm_eval_longcode.results.folders import read_runs
from lm_eval_longcode.runner.baselines import baseline_names, has_baseline
from lm_eval_longcode.suites.judging import judge
from lm_eval_longcode.suites.tasks import Task, all_groups


class _Data(NamedTuple):
    """Runs that agree in this were asked the same samples. A way of giving the code may have its own prompt version."""

    group: str
    dataset_hash: str


def load_sections(
    paths: Sequence[Path],
    tasks: Collection[Task] = (),
    labels: Mapping[str, str] | None = None,
    steps: Mapping[str, int] | None = None,
) -> list[Section]:
    """Read the runs. `tasks` keeps only those. `labels` and `steps` go by a run's path or its model's name."""
    replicates = _read_replicates(paths, tasks)
    if not replicates:
        if not tasks:
            raise LongcodeError("These runs hold no samples, or only a baseline that their tasks do not have.")
        raise LongcodeError(f"No run has any of the tasks {', '.join(task.name for task in tasks)}. Change --tasks.")
    labeller = Labeller(labels or {}, steps or {}, [replicate for found in replicates.values() for replicate in found])
    groups = Counter(data.group for data in replicates)
    sections = []
    for number, data in enumerate(sorted(replicates, key=lambda data: all_groups().index(data.group)), 1):
        runs = sorted(_join_seeds(replicates[data], labeller), key=lambda run: run.settings.is_baseline)
        labeller.label(runs)
        settings = runs[0].settings
        section = Section(
            suite=settings.task.kind.suite,
            official=settings.task.official,
            dataset=settings.dataset_name,
            hash=data.dataset_hash,
            prompt_version=listed(sorted({part.prompt_version for run in runs for part in run.parts})),
            name=data.group if groups[data.group] == 1 else f"{data.group}_{number}",
            runs=runs,
        )
        sections.append(section)
    return sections


def _read_replicates(paths: Sequence[Path], tasks: Collection[Task]) -> dict[_Data, list[Replicate]]:
    replicates: dict[_Data, list[Replicate]] = defaultdict(list)
    seen = set()
    for path in paths:
        for file in read_runs(path):
            identity = (file.stamp, file.results.get("model_name"), *file.records)
            if identity in seen:  # It was given twice, as a file and in its folder.
                continue
            seen.add(identity)
            for name, records in file.records.items():
                settings = read_settings(file, name)
                if not records or (tasks and settings.task not in tasks) or _lacks_its_baseline(settings):
                    continue
                found = replicates[_Data(settings.task.group, settings.dataset_hash)]
                replicate = _continued_replicate(found, path, settings, records)
                if replicate is None:
                    replicate = Replicate(path, file.stamp)
                    found.append(replicate)
                replicate.parts.append(settings)
                for record in records:
                    # A --predict_only run has no scores yet.
                    replicate.outcomes[sample_key(record)] = outcome_of(record if record.scores else judge(record))
    return replicates


def _lacks_its_baseline(settings: RunSettings) -> bool:
    """An earlier release gave such a task empty replies, and so a score of 0."""
    is_ours = settings.is_baseline and settings.model in baseline_names()
    return is_ours and not has_baseline(settings.task.kind, settings.model, settings.context)


def _continued_replicate(
    replicates: Sequence[Replicate], path: Path, settings: RunSettings, records: Sequence[Record]
) -> Replicate | None:
    """Return the run of the same folder, settings and seed that has none of these samples yet."""
    for replicate in reversed(replicates):
        earlier = replicate.settings
        is_alike = (earlier.identity, earlier.all_seeds) == (settings.identity, settings.all_seeds)
        if (
            replicate.folder == path
            and is_alike
            and not any(sample_key(record) in replicate.outcomes for record in records)
        ):
            return replicate
    return None


def _join_seeds(replicates: Sequence[Replicate], labeller: Labeller) -> list[Run]:
    def belongs(replicate: Replicate, run: Run) -> bool:
        first = run.replicates[0]
        return (
            {part.identity for part in replicate.parts} == {part.identity for part in first.parts}
            and replicate.outcomes.keys() == first.outcomes.keys()
            and labeller.given(replicate) == labeller.given(first)
            and all(replicate.settings.all_seeds != other.settings.all_seeds for other in run.replicates)
        )

    runs: list[Run] = []
    for replicate in replicates:
        run = next((run for run in runs if belongs(replicate, run)), None)
        if run is None:
            runs.append(Run([replicate]))
        else:
            run.replicates.append(replicate)
    return runs
