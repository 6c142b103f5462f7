"""The names of the tasks and groups that users run."""

from collections.abc import Iterable
from typing import NamedTuple

from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS, Kind

# The papers' own subtotals, each with its kinds. They are groups inside their suite's group.
SUBTOTALS = {
    "longcodeu_perception": ("cu_p",),
    "longcodeu_intra_unit": ("cu_dfa", "cu_sa"),
    "longcodeu_inter_unit": ("dra_t1", "dra_t2", "sre_t1", "sre_t2"),
    "longcodeu_documentation": ("ldu",),
    "graphcode_1hop": ("upstream_1hop", "downstream_1hop"),
    "graphcode_2hop": ("upstream_2hop", "downstream_2hop"),
}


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

    @property
    def subtotal(self) -> str | None:
        return next((name for name, kinds in SUBTOTALS.items() if self.kind.name in kinds and not self.official), None)


def all_tasks() -> dict[str, Task]:
    tasks = [Task(kind) for kind in KINDS]
    tasks += [Task(kind, official=True) for kind in KINDS if kind.suite.has_official_data]
    return {task.name: task for task in tasks}


def all_groups() -> list[str]:
    return [*dict.fromkeys(task.group for task in all_tasks().values()), *SUBTOTALS]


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
        members = [task for task in all_tasks().values() if name in (task.group, task.subtotal)]
        found += members or [parse_task(name)]
    return list(dict.fromkeys(found))
