"""The last lines of an `lm_eval` command: a grid of task by length, the headlines, and how to make a report."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.core.tables import markdown
from lm_eval_longcode.harness.saving import output_folder
from lm_eval_longcode.results.headline import headlines
from lm_eval_longcode.results.means import Point, average
from lm_eval_longcode.suites import Suite
from lm_eval_longcode.suites.judging import length_key
from lm_eval_longcode.suites.tasks import Task, parse_task

Results = Mapping[str, Any]  # as `simple_evaluate` returns them
# The judged records of the last run, by task. The harness's results hold them only with --log_samples.
RECORDS: dict[str, list[Record]] = {}
_ERRORS_NOTE = (
    "† Errors left samples out, and they may be the hard ones. With them, the score lies in the range in brackets."
)


def closing_lines(results: Results, output_path: str | None, has_samples: bool) -> str:
    by_group: dict[str, dict[str, Task]] = {}
    for name in results["results"]:
        if facts := _facts(results, name):
            task = parse_task(facts["task"])
            by_group.setdefault(task.group, {})[name] = task
    grids = [_grid(results, group, tasks) for group, tasks in by_group.items()]
    if not output_path or not has_samples:
        advice = "For `longcode report`, with intervals and figures, run with --log_samples --output_path RUN."
    else:
        folder = shlex.quote(str(output_folder(output_path)))
        advice = f"For intervals, figures and each reply, run: longcode report {folder} --out report"
    return "\n".join([*filter(None, grids), *(_headlines(results) if any(grids) else ()), advice])


def _headlines(results: Results) -> Iterator[str]:
    model = results.get("model_name") or results["config"]["model"]
    for found in headlines((_facts(results, name), records) for name, records in RECORDS.items()):
        yield "\n".join([found.sentence(model), *found.warnings, ""])


def _facts(results: Results, name: str) -> Mapping[str, Any]:
    return results["configs"].get(name, {}).get("metadata", {}).get("longcode", {})


def _grid(results: Results, group: str, tasks: Mapping[str, Task]) -> str:
    suite = next(iter(tasks.values())).kind.suite
    rows = {name: results["results"][name] for name in tasks if "coverage,none" in results["results"][name]}
    if not rows:  # under --predict_only
        return ""
    for name, members in results.get("group_subtasks", {}).items():
        if set(members) == set(tasks) and "coverage,none" in results["results"].get(name, {}):
            rows[name] = results["results"][name]
    columns = {}
    if suite.has_lengths:
        asked = {length for name in tasks for length in _facts(results, name)["options"]["lengths"]}
        columns = {length: length_key(suite, length) for length in WINDOWS if length in asked}
    columns |= {"all": suite.main_key, "coverage": "coverage"}
    columns = {title: key for title, key in columns.items() if any(f"{key},none" in row for row in rows.values())}
    cells = []
    for name, row in rows.items():
        records = [record for task in ([name] if name in tasks else tasks) for record in RECORDS.get(task, [])]
        cells.append([name, *(_cell(row.get(f"{key},none"), title, records, suite) for title, key in columns.items())])
    grid = markdown([f"{group}: {suite.main_key}", *columns], cells)
    return f"{grid}\n{_ERRORS_NOTE}\n" if any("†" in cell for row in cells for cell in row) else grid


def _cell(value: float | None, column: str, records: Sequence[Record], suite: Suite) -> str:
    if value is None or math.isnan(value):
        return "-"
    in_column = [record for record in records if column in ("all", record.length)]
    errors = [record for record in in_column if record.status == "error"]
    if not errors:
        return f"{value:.3f}"
    points = [Point(record, record.scores["score"]) for record in in_column if record.scores]
    bounds = average(points, sorted({point.record.kind for point in points}), errors).bounds
    if bounds is None or suite.is_likelihood:  # A gain has no bounds.
        return f"{value:.3f}†"
    return f"{value:.3f}† ({bounds[0]:.3f} to {bounds[1]:.3f})"
