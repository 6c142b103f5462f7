"""The names of the tasks and groups that users run."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS, Kind


class Task(NamedTuple):
    kind: Kind
    official: bool = False  # on the data that the benchmark's authors published

    @property
    def group(self) -> str:
        suite = self.kind.suite.name
        return f"{suite}_official" if self.official else suite

    @property
    def name(self) -> str:
        return f"{self.group}_{self.kind.name}"


def all_tasks() -> dict[str, Task]:
    tasks = [Task(kind) for kind in KINDS]
    tasks += [Task(kind, official=True) for kind in KINDS if kind.suite.has_official_data]
    return {task.name: task for task in tasks}


def all_groups() -> list[str]:
    return list(dict.fromkeys(task.group for task in all_tasks().values()))


def task_name(kind: str, official: bool = False) -> str:
    """Return the task that asks a kind of question, such as `longcodeu_ldu` for `ldu`."""
    return Task(KINDS[kind], official).name


def parse_task(name: str) -> Task:
    tasks = all_tasks()
    if name not in tasks:
        raise LongcodeError(f"Unknown task {name!r}. The tasks are: {', '.join(tasks)}.")
    return tasks[name]


def expand_tasks(names: Iterable[str]) -> list[Task]:
    """Return the tasks meant by task and group names, each of which may be a comma-separated list."""
    found: list[Task] = []
    for name in " ".join(names).replace(",", " ").split():
        members = [task for task in all_tasks().values() if task.group == name]
        found += members or [parse_task(name)]
    return list(dict.fromkeys(found))
