"""From the options to a dataset and its chosen samples."""

from __future__ import annotations

import functools

from lm_eval_longcode.data.sample import Dataset, Entry
from lm_eval_longcode.options import Options
from lm_eval_longcode.tasks import Task


@functools.cache
def open_dataset(name: str, revision: str | None = None) -> Dataset:
    """A built-in release, a recipe or export folder, or a Hub id."""
    raise NotImplementedError


def task_dataset(task: Task, options: Options) -> Dataset:
    raise NotImplementedError


def select_entries(task: Task, options: Options) -> list[Entry]:
    """The task's samples at the chosen lengths. If there is none, the error names what would work."""
    raise NotImplementedError
