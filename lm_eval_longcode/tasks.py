"""The names of the tasks and of the length buckets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from lm_eval_longcode.errors import LongcodeError

LONGCODEU_KINDS = ("cu_p", "cu_dfa", "cu_sa", "dra_t1", "dra_t2", "sre_t1", "sre_t2", "ldu")
GRAPHCODE_KINDS = ("upstream_1hop", "upstream_2hop", "downstream_1hop", "downstream_2hop")
KINDS = LONGCODEU_KINDS + GRAPHCODE_KINDS

WINDOWS = {"8k": 8192, "16k": 16384, "32k": 32768, "64k": 65536, "128k": 131072}
BUDGETS = {"8k": 2048, "16k": 2048, "32k": 2048, "64k": 4096, "128k": 4096}
TURN_BUDGET = 1024


class Task(NamedTuple):
    kind: str
    official: bool = False

    @property
    def group(self) -> str:
        benchmark = "graphcode" if self.kind in GRAPHCODE_KINDS else "longcodeu"
        return f"{benchmark}_official" if self.official else benchmark

    @property
    def name(self) -> str:
        return f"{self.group}_{self.kind}"


TASKS = {task.name: task for task in (Task(kind, official) for official in (False, True) for kind in KINDS)}
GROUPS = tuple(dict.fromkeys(task.group for task in TASKS.values()))


def parse_task(name: str) -> Task:
    if name not in TASKS:
        raise LongcodeError(f"Unknown task {name!r}. The tasks are: {', '.join(TASKS)}.")
    return TASKS[name]


def expand_tasks(names: Iterable[str]) -> list[Task]:
    """The tasks meant by task and group names, each of which may be a comma-separated list."""
    found: list[Task] = []
    for name in (part for item in names for part in item.replace(",", " ").split()):
        found += [task for task in TASKS.values() if task.group == name] or [parse_task(name)]
    return list(dict.fromkeys(found))


def parse_lengths(value: object) -> tuple[str, ...]:
    """Bucket names, shortest first, from a list or a string; `8K`, `8k` and `8192` are the same."""
    items = value if isinstance(value, (list, tuple)) else [value]
    words = [word for item in items for word in str(item).lower().replace(",", " ").split()]
    spellings = {str(spelling): name for name, size in WINDOWS.items() for spelling in (name, size)}
    if words == ["all"]:
        return tuple(WINDOWS)
    if not words or any(word not in spellings for word in words):
        raise LongcodeError(f"Wrong lengths {value!r}. Choose from: {', '.join(WINDOWS)}.")
    chosen = {spellings[word] for word in words}
    return tuple(name for name in WINDOWS if name in chosen)
