"""How the `lm_eval` command ends: its results are saved whatever befalls, and a few lines sum them up."""

import json
import shlex
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.estimates import leaves
from lm_eval_longcode.results.headline import closing_lines
from lm_eval_longcode.results.settings import RunFile
from lm_eval_longcode.suites.judging import result_keys
from lm_eval_longcode.suites.tasks import Task, all_groups, parse_task

Results = dict[str, Any]  # as `simple_evaluate` returns them
Samples = Mapping[str, list[Any]]
# The judged records of the last run, by task. The harness's results hold them only with --log_samples.
RECORDS: dict[str, list[Record]] = {}


def table_and_ending(make_table: Callable[..., str], results: Results, column: str, command: Mapping[str, Any]) -> str:
    """Return one of the harness's tables, with one row for each of our tasks. After the last comes our ending."""
    tasks = _tasks_by_row(results)
    rows = {name: _main_results(row, tasks[name]) if name in tasks else row for name, row in results[column].items()}
    is_repeat = column == "groups" and rows.keys() <= tasks.keys()
    parts = [] if is_repeat else [make_table(results | {column: rows}, column)]
    if column == "results" and "groups" in results:
        return parts[0]
    if RECORDS:
        parts.append(closing_lines(RunFile(results, RECORDS)))
    tracker = command["evaluation_tracker"]
    if fault := _save_elsewhere_if_lost(tracker, results, command.get("samples") or {}):
        print("\n".join(parts))
        raise LongcodeError(fault)
    advice = "For `longcode report`, with intervals and figures, run with --log_samples --output_path RUN."
    if command["cfg"].log_samples:
        folder = shlex.quote(str(_output_folder(tracker.output_path)))
        advice = f"For intervals, figures and each reply, run: longcode report {folder} --out report"
    return "\n".join(parts) + f"\n\n{advice}"


def _tasks_by_row(results: Results) -> dict[str, Task]:
    """Return the task behind each row of ours. One of its tasks stands for a group."""
    tasks = {name: parse_task(results["configs"][name]["metadata"]["longcode"]["task"]) for name in RECORDS}
    for group in all_groups():
        if (first := next(leaves(results["group_subtasks"], group))) in tasks:
            tasks[group] = tasks[first]
    return tasks


def _main_results(row: Mapping[str, Any], task: Task) -> dict[str, Any]:
    """Keep the main key, and a user's own metrics. The grid shows the other keys."""
    hidden = set(result_keys(task)) - {task.kind.suite.main_key}
    return {key: value for key, value in row.items() if key.partition(",")[0] not in hidden}


def _output_folder(output_path: str) -> Path:
    return Path(output_path).parent if Path(output_path).suffix == ".json" else Path(output_path)


def check_output_path(output_path: str) -> None:
    """The harness finds out only after the run, and then merely warns."""
    folder = _output_folder(output_path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise LongcodeError(
            f"The results cannot be written to {folder} ({error.strerror}). Give another --output_path."
        ) from None


def _save_elsewhere_if_lost(tracker: Any, results: Results, samples: Samples) -> str | None:
    """If the harness could not save everything, save it in a temporary folder. Return what to tell the user."""
    if not tracker.output_path or _is_saved(tracker, samples):
        return None
    fault = f"The results could not be saved in {tracker.output_path}. Check its free space and permissions."
    tracker.output_path = tempfile.mkdtemp(prefix="longcode-")
    tracker.push_results_to_hub = tracker.push_samples_to_hub = False
    tracker.save_results_aggregated(results=results, samples=samples or None)
    for name, rows in samples.items():
        tracker.save_results_samples(task_name=name, samples=rows)
    if _is_saved(tracker, samples):
        return f"{fault} They are in {tracker.output_path} instead."
    return f"{fault} With --use_cache, a rerun costs nothing."


def _is_saved(tracker: Any, samples: Samples) -> bool:
    folder = _output_folder(tracker.output_path)
    if folder == Path(tracker.output_path):
        folder /= str(tracker.general_config_tracker.model_name_sanitized)
    date = getattr(tracker, "date_id", None)
    try:
        (results_file,) = folder.glob(f"*_{date}.json")
        json.loads(results_file.read_bytes())
        lines = {name: (folder / f"samples_{name}_{date}.jsonl").read_bytes().count(b"\n") for name in samples}
    except (OSError, ValueError):
        return False
    return all(lines[name] == len(rows) for name, rows in samples.items())
