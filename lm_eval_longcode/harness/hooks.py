"""What must be in place before the harness builds its model. None of it changes what a stock task gets."""

from __future__ import annotations

import contextlib
import functools
import sqlite3
import sys
import traceback
from collections.abc import Mapping
from typing import Any

from lm_eval_longcode.errors import LongcodeError

_ARGUMENTS = "_longcode_given_arguments"


def install() -> None:
    from lm_eval.api.model import LM, CachingLM

    if not hasattr(LM, _ARGUMENTS):
        setattr(LM, _ARGUMENTS, {})
        for factory in ("create_from_arg_obj", "create_from_arg_string"):
            _remember_arguments(LM, factory)
        _explain_cache_errors(CachingLM)
        sys.excepthook = functools.partial(_print_error, sys.excepthook)


def given_arguments(lm: Any) -> Mapping[str, Any]:
    """Return the model's --model_args. They are empty if the user's own code constructed it."""
    return getattr(lm, _ARGUMENTS, {})


def given_enable_thinking(lm: Any) -> bool | None:
    """Return `enable_thinking` as --model_args gave it, by itself or in `chat_template_args`."""
    arguments = given_arguments(lm)
    thinking = arguments.get("enable_thinking")
    if thinking is None and isinstance(arguments.get("chat_template_args"), Mapping):
        return arguments["chat_template_args"].get("enable_thinking")
    return thinking


def _remember_arguments(model_class: Any, factory: str) -> None:
    """Backends discard some of their arguments, and keep others in a way that hides whether they were given."""
    from lm_eval.utils import simple_parse_args_string

    create = getattr(model_class, factory).__func__

    @functools.wraps(create)
    def remembering(cls: type, *args: Any, **kwargs: Any) -> Any:
        given = args[0] if args else None
        arguments = simple_parse_args_string(given) if isinstance(given, str) else given or {}
        copied = {key: dict(value) if isinstance(value, dict) else value for key, value in arguments.items()}
        lm = create(cls, *args, **kwargs)
        with contextlib.suppress(AttributeError):
            setattr(lm, _ARGUMENTS, copied)
        return lm

    setattr(model_class, factory, classmethod(remembering))


def _explain_cache_errors(caching_class: Any) -> None:
    """The harness opens the --use_cache file before any task is loaded, and ends in SQLite's bare error."""
    open_cache = caching_class.__init__

    @functools.wraps(open_cache)
    def explaining(self: Any, lm: Any, cache_db: str, *args: Any, **kwargs: Any) -> None:
        try:
            open_cache(self, lm, cache_db, *args, **kwargs)
        except sqlite3.Error as error:
            from lm_eval_longcode.runner.reply_cache import cache_error

            raise cache_error(cache_db, error) from error

    caching_class.__init__ = explaining


def _print_error(print_traceback: Any, kind: Any, error: BaseException, trace: Any) -> None:
    """End the `lm_eval` command with the message alone, if it is one of ours."""
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(trace))
    if isinstance(error, LongcodeError) and "lm_eval._cli.run" in modules:
        print(f"Error: {error}", file=sys.stderr)
    else:
        print_traceback(kind, error, trace)
