"""The samples that a command or a call chooses, without the harness."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.datasets import Entry, Selection, select
from lm_eval_longcode.errors import LongcodeError, NoSamplesError
from lm_eval_longcode.results.settings import TASK_VERSION, provenance
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.suites import Suite
from lm_eval_longcode.suites.tasks import Task, all_groups, expand_tasks

log = logging.getLogger("lm_eval.longcode")


class ChosenTask(NamedTuple):
    name: str  # a user's own YAML may give it another than `selection.task.name`
    selection: Selection
    entries: Sequence[Entry]
    setup: Setup
    repeats: int = 1

    @property
    def suite(self) -> Suite:
        return self.selection.task.kind.suite

    def set_up(self, **settings: Any) -> ChosenTask:
        return self._replace(setup=replace(self.setup, **settings))

    def job(self, entry: Entry) -> Job:
        return Job(self.selection.dataset, entry, self.setup)


def choose(tasks: Iterable[Task], options: Options, limit: int | None = None) -> list[ChosenTask]:
    """Return each task with its first `limit` samples. One without any is skipped, unless all are."""
    if limit is not None and (type(limit) is not int or limit < 1):
        raise LongcodeError(f"Wrong limit {limit!r}. Give a whole number of samples, 1 or more.")
    chosen = []
    errors = []
    for task in tasks:
        selection = select(task, options)
        try:
            chosen.append(ChosenTask(task.name, selection, list(islice(selection.entries(), limit)), selection.setup))
        except NoSamplesError as error:
            errors.append(error)
    if not chosen:
        raise errors[0] if errors else NoSamplesError("No task was chosen. Name some with --tasks.")
    for skipped in errors:
        log.warning("A task is skipped. %s", skipped)
    return chosen


def by_context(chosen: Iterable[ChosenTask]) -> list[list[tuple[ChosenTask, Entry]]]:
    """Return the questions of each context together, across the tasks."""
    contexts = defaultdict(list)
    for task in chosen:
        for entry in task.entries:
            contexts[task.selection.dataset.info.hash, entry.context_id].append((task, entry))
    return list(contexts.values())


def results_without_harness(chosen: Sequence[ChosenTask], name: str, source: str, limit: int | None) -> dict[str, Any]:
    """Return the part of a results file that says what was asked, for a run that the harness did not make."""
    configs = {}
    counts = {}
    for task in chosen:
        configs[task.name] = {"metadata": {"version": TASK_VERSION, "longcode": provenance(task.selection)}}
        # Counting all of the official samples would download them.
        available = task.entries if task.selection.task.official else list(task.selection.entries())
        counts[task.name] = {"original": len(available)}
    groups = {group: [task.name for task in expand_tasks([group])] for group in all_groups()}
    return {
        "model_name": name,
        "model_source": source,
        "config": {"model": source, "limit": limit},
        "group_subtasks": {group: members for group, members in groups.items() if configs.keys() >= set(members)},
        "configs": configs,
        "n-samples": counts,
    }
