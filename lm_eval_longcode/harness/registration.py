"""Makes the harness find and load our task definitions. It runs for every use of the harness, so it imports little."""

from __future__ import annotations

import functools
import inspect
import logging
import os
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from lm_eval_longcode.core.task_files import yaml_folder
from lm_eval_longcode.errors import LongcodeError, NoSamplesError
from lm_eval_longcode.harness import compat, hooks

log = logging.getLogger("lm_eval.longcode")
# While a `TaskManager` loads, the tasks that turn out to have no sample. Otherwise None, and such a task raises.
EMPTY_TASKS: ContextVar[dict[str, NoSamplesError] | None] = ContextVar("EMPTY_TASKS", default=None)


def _only_ours_are_requested() -> bool:
    """Return whether the harness may skip indexing its own tasks, which takes longer than all the rest of its start."""
    requested = compat.requested_tasks()
    items = [requested] if isinstance(requested, str) else requested
    if not isinstance(items, list) or not items or not all(isinstance(item, str) for item in items):
        return False
    ours = {path.stem.lstrip("_") for path in yaml_folder().rglob("*.yaml")}
    return ours.issuperset(",".join(items).split(","))


def _skip_empty_tasks(task_manager: Any) -> None:
    """Make `load` leave out our tasks that have no sample, as long as another task can run."""
    original = task_manager.load

    @functools.wraps(original)
    def load(self: Any, *args: Any, **kwargs: Any) -> Any:
        empty_tasks: dict[str, NoSamplesError] = {}
        token = EMPTY_TASKS.set(empty_tasks)
        try:
            loaded = original(self, *args, **kwargs)
        finally:
            EMPTY_TASKS.reset(token)
        if empty_tasks and loaded["tasks"].keys() <= empty_tasks.keys():
            raise next(iter(empty_tasks.values()))
        for name, error in empty_tasks.items():
            log.warning("%s is skipped, and its group's results are of the other tasks alone. %s", name, error)
            _remove(loaded, name)
        return loaded

    task_manager.load = load


def _remove(loaded: dict[str, Any], name: str) -> None:
    """Take a task or a group out of what was loaded, and with it any group that it leaves empty."""
    for table in ("tasks", "groups", "group_map"):
        loaded[table].pop(name, None)
    for group in list(loaded["groups"].values()):
        if group.pop(name) is not None:
            loaded["group_map"][group.name] = group.child_names
            if len(group) == 0:
                _remove(loaded, group.name)


def _add_closing_lines() -> None:
    """Make the `lm_eval` command end with our grid. It offers no later hook than the making of its last table."""
    from lm_eval import utils

    original = utils.make_table

    @functools.wraps(original)
    def make_table(result_dict: Any, column: str = "results", *args: Any, **kwargs: Any) -> str:
        table: str = original(result_dict, column, *args, **kwargs)
        is_last = column == "groups" or "groups" not in result_dict
        command = compat.command_variables() if is_last and compat.has_our_tasks(result_dict) else None
        if not command:
            return table
        from lm_eval_longcode.harness.closing import closing_lines
        from lm_eval_longcode.harness.saving import save_elsewhere_if_lost

        tracker = command["evaluation_tracker"]
        fault = save_elsewhere_if_lost(tracker, result_dict, command.get("samples") or {})
        text = f"{table}\n{closing_lines(result_dict, tracker.output_path, command['cfg'].log_samples)}"
        if fault:
            print(text)
            raise LongcodeError(fault)
        return text

    utils.make_table = make_table


def register(task_manager: Any) -> None:
    """Add our folder to the defaults of every `TaskManager`. A user's own paths come later, and so win."""
    original = task_manager.__init__
    signature = inspect.signature(original)

    @functools.wraps(original)
    def with_our_tasks(self: Any, *args: Any, **kwargs: Any) -> None:
        call = signature.bind(self, *args, **kwargs)
        given = call.arguments.get("include_path")
        paths = [given] if isinstance(given, (str, os.PathLike)) else list(given or ())
        if call.arguments.get("include_defaults", True) and yaml_folder() not in map(Path, paths):
            call.arguments["include_path"] = [yaml_folder(), *filter(None, paths)]
            if not any(paths) and _only_ours_are_requested():
                call.arguments["include_defaults"] = False
        original(*call.args, **call.kwargs)
        self.include_path = given

    task_manager.__init__ = with_our_tasks
    hooks.install()
    _skip_empty_tasks(task_manager)
    _add_closing_lines()
