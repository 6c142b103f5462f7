"""How samples' values become the results of a task or a group, under the harness's names."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.results.means import Point, observe
from lm_eval_longcode.results.statistics import estimate
from lm_eval_longcode.suites.judging import result_values

NO_STDERR = "N/A"  # as the harness writes a standard error that does not exist


def table_row(
    tasks: Mapping[str, Sequence[Record]],
    keys: Sequence[str],
    weights: Mapping[Hashable, float] | None = None,
    filter_name: str = "none",
) -> dict[str, Any]:
    """Return `score,none`, `score_stderr,none` and the like: the mean of the tasks' means, plain unless weighted.

    A key is left out unless every task has a value of it, so that the means of different runs are of the same tasks.
    """
    observations = defaultdict(list)
    for name, records in tasks.items():
        for record in records:
            for key, value in result_values(record, keys).items():
                if value is not None:
                    observations[key].append(observe(Point(record, value), name))
    row: dict[str, Any] = {}
    for key in keys:
        found = estimate(observations[key], weights or dict.fromkeys(tasks, 1 / len(tasks)))
        if found.n:
            row[f"{key},{filter_name}"] = found.mean
            row[f"{key}_stderr,{filter_name}"] = NO_STDERR if math.isnan(found.standard_error) else found.standard_error
    return row


def leaves(group_subtasks: Mapping[str, Sequence[str]], name: str) -> Iterator[str]:
    """Yield the tasks of a group and of the groups in it, given the `group_subtasks` of a run's results."""
    if name not in group_subtasks:
        yield name
    for member in group_subtasks.get(name, ()):
        yield from leaves(group_subtasks, member)


# TRANSITION
import statistics  # noqa: E402
from collections.abc import Iterable  # noqa: E402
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
