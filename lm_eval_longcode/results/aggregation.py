"""How samples' values become the results of a task or a group, under the harness's names."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.results.estimates import Point, weighted_sum
from lm_eval_longcode.suites.judging import result_values

NO_STDERR = "N/A"  # as the harness writes a standard error that does not exist


def table_row(
    tasks: Mapping[str, Sequence[Record]],
    keys: Sequence[str],
    weights: Mapping[str, float] | None = None,
    filter_name: str = "none",
) -> dict[str, Any]:
    """Return `score,none`, `score_stderr,none` and the like: the mean of the tasks' means, plain unless weighted.

    A key is left out unless every task has a value of it, so that the means of different runs are of the same tasks.
    """
    points = defaultdict(list)
    for name, records in tasks.items():
        for record in records:
            for key, value in result_values(record, keys).items():
                if value is not None:
                    points[key].append((name, Point(record, value)))
    row: dict[str, Any] = {}
    for key in keys:
        found = weighted_sum(points[key], weights or dict.fromkeys(tasks, 1 / len(tasks)))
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
