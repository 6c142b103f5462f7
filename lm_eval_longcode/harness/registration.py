"""What the start-up hook does to the harness, and the one reader of its frames.

It runs for every use of the harness, so it imports little, and changes nothing that a stock task gets.
tests/harness/test_assumptions.py holds what we assume of the harness against the installed version.
"""

import contextlib
import functools
import inspect
import os
import sqlite3
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lm_eval_longcode.core.task_files import yaml_folder
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.metric import METRICS

_ARGUMENTS = "_longcode_given_arguments"
_MODULES = {"evaluate": "lm_eval.evaluator", "simple_evaluate": "lm_eval.evaluator", "_execute": "lm_eval._cli.run"}


def register(task_manager: Any) -> None:
    _add_tasks(task_manager)
    _add_metrics()
    _remember_arguments("create_from_arg_obj")
    _remember_arguments("create_from_arg_string")
    _add_closing_lines()
    sys.excepthook = functools.partial(_print_error, sys.excepthook)


def variables_of(function: str) -> Mapping[str, Any]:
    """Return a copy of the variables of the harness's function that is calling us; none if it is not.

    The harness tells a task or a model nothing of its run. `_execute` is the body of the `lm_eval` command.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name == function and frame.f_globals.get("__name__") == _MODULES[function]:
            return dict(frame.f_locals)
    return {}


def given_arguments(lm: Any) -> Mapping[str, Any]:
    """Return the model's --model_args. They are empty if the user's own code constructed it."""
    return getattr(lm, _ARGUMENTS, {})


def _add_tasks(task_manager: Any) -> None:
    """Without this patch, every command would need --include_path. A user's own paths come later, and so win."""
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


def _only_ours_are_requested() -> bool:
    """Return whether the harness may skip indexing its own tasks, which takes longer than all the rest of its start."""
    requested = variables_of("simple_evaluate").get("tasks") or getattr(variables_of("_execute").get("cfg"), "tasks", 0)
    items = [requested] if isinstance(requested, str) else requested
    if not isinstance(items, list) or not items or not all(isinstance(item, str) for item in items):
        return False
    ours = {path.stem.lstrip("_") for path in yaml_folder().rglob("*.yaml")}
    return ours.issuperset(",".join(items).split(","))


class _Replaceable(str):
    """A registry's lazy entry. It refuses a second, unequal one, so this gives way to a user's metric of the name."""

    def __ne__(self, other: object) -> bool:
        return False


def _add_metrics() -> None:
    from lm_eval.api import registry

    for name in (metric.__name__ for metric in METRICS):
        if name not in registry.metric_registry:
            registry.metric_registry.register(name, target=_Replaceable(f"lm_eval_longcode.metric:{name}"))
            registry.metric_agg_registry.register(name, target=_Replaceable("lm_eval.api.metrics:mean"))
            registry.higher_is_better_registry.register(name, target=_Replaceable("builtins:True"))


def _remember_arguments(factory: str) -> None:
    """Without this patch, what a backend discards of --model_args would be lost, such as vllm's `enable_thinking`."""
    from lm_eval.api.model import LM
    from lm_eval.utils import simple_parse_args_string

    create = getattr(LM, factory).__func__

    @functools.wraps(create)
    def remembering(cls: type, *args: Any, **kwargs: Any) -> Any:
        given = args[0] if args else None
        arguments = simple_parse_args_string(given) if isinstance(given, str) else given or {}
        copied = {key: dict(value) if isinstance(value, dict) else value for key, value in arguments.items()}
        lm = create(cls, *args, **kwargs)
        with contextlib.suppress(AttributeError):
            setattr(lm, _ARGUMENTS, copied)
        return lm

    setattr(LM, factory, classmethod(remembering))


def has_our_tasks(results: Mapping[str, Any]) -> bool:
    return any("longcode" in (task.get("metadata") or {}) for task in results.get("configs", {}).values())


def _add_closing_lines() -> None:
    """Without this patch, the command would end with a row for each of our many keys, and with no headline."""
    from lm_eval import utils

    original = utils.make_table

    @functools.wraps(original)
    def make_table(result_dict: Any, column: str = "results", *args: Any, **kwargs: Any) -> str:
        command = variables_of("_execute") if has_our_tasks(result_dict) else None
        if not command:
            return str(original(result_dict, column, *args, **kwargs))
        from lm_eval_longcode.harness.closing import table_and_ending

        return table_and_ending(original, result_dict, column, command)

    utils.make_table = make_table


def _print_error(print_traceback: Any, kind: Any, error: BaseException, trace: Any) -> None:
    """Without this patch, the command would bury each of our messages under a traceback."""
    modules = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(trace)}
    if isinstance(error, sqlite3.Error) and "sqlitedict" in modules:  # The harness opens that file before any task.
        from lm_eval_longcode.runner.reply_cache import cache_error

        error = cache_error("of --use_cache", error)
    if isinstance(error, LongcodeError) and _MODULES["_execute"] in modules:
        print(f"Error: {error}", file=sys.stderr)
    else:
        print_traceback(type(error), error, trace)
