"""How samples' values become a task's results, and tasks' results a group's."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.suites.judging import result_values

NO_STDERR = "N/A"  # as the harness writes a standard error that does not exist
Results = dict[str, Any]  # as the harness names them: `score,none` and `score_stderr,none`


def mean(values: Iterable[float | None]) -> float:
    """Return the mean of the values that exist; NaN, never 0, if there is none."""
    present = [value for value in values if value is not None]
    return statistics.fmean(present) if present else math.nan


def stderr(values: Iterable[float | None]) -> float | str:
    present = [value for value in values if value is not None]
    return statistics.stdev(present) / math.sqrt(len(present)) if len(present) > 1 else NO_STDERR


def task_results(records: Sequence[Record], keys: Sequence[str]) -> Results:
    rows = [result_values(record, keys) for record in records]
    results: Results = {}
    for key in keys:
        column = [row[key] for row in rows]
        results |= {f"{key},none": mean(column), f"{key}_stderr,none": stderr(column)}
    return results


def group_results(members: Sequence[Mapping[str, Any]], keys: Iterable[str]) -> Results:
    """Return the plain mean of the tasks, as the harness makes it for our groups."""
    results: Results = {}
    for key in keys:
        if all(f"{key},none" in member for member in members):
            errors = [member[f"{key}_stderr,none"] for member in members]
            results[f"{key},none"] = mean(member[f"{key},none"] for member in members)
            results[f"{key}_stderr,none"] = NO_STDERR if NO_STDERR in errors else math.hypot(*errors) / len(errors)
    return results
