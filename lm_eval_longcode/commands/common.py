"""What the commands share: their errors, and the arguments that choose samples."""

from __future__ import annotations

import argparse
import json
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from lm_eval_longcode.core.options import Options, misspelt_options, option_names
from lm_eval_longcode.core.secrets import masked
from lm_eval_longcode.errors import LongcodeError

if TYPE_CHECKING:
    from lm_eval_longcode.runner.choosing import ChosenTask


def run_command(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Run the function that the arguments name as their `command`, and turn its errors into an exit code."""
    args = parser.parse_args(argv)
    try:
        with _printing_warnings():
            return int(args.command(args) or 0)
    except BrokenPipeError:  # Whatever read the output, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (LongcodeError, OSError) as error:
        print(f"{parser.prog}: {masked(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


@contextmanager
def _printing_warnings() -> Iterator[None]:
    """Print what the plugin logs as plain lines, also where the harness has set up its own log."""
    log = logging.getLogger("lm_eval.longcode")
    handler = logging.StreamHandler()
    log.addHandler(handler)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.propagate = True


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise LongcodeError(
            f'{error.name} is not installed. This command needs the `{extra}` extra: pip install ".[{extra}]"'
        ) from error


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 1 or more")
    return int(text)


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tasks",
        nargs="+",
        help="tasks or groups (default: all that the dataset has, or else longcodeu and graphcode)",
    )
    parser.add_argument(
        "--dataset", help="a release, a recipe or export folder, or a Hub id (default: the built-in one)"
    )
    parser.add_argument("--lengths", help="buckets such as 8k,16k, or all (default: up to 128k)")
    parser.add_argument("--subset", help="full (default), or quick: a fixed seventh of the samples")
    parser.add_argument("--limit", type=positive, help="only the first N samples of each task")
    parser.add_argument("--metadata", default="{}", help="options as JSON, as for lm_eval")


def chosen_metadata(args: argparse.Namespace) -> dict[str, Any]:
    """Return `--metadata`, with the options that have flags of their own."""
    try:
        metadata = json.loads(args.metadata)
    except (ValueError, RecursionError):
        metadata = None
    if not isinstance(metadata, dict):
        raise LongcodeError("""--metadata takes a JSON object, such as '{"lengths": "8k"}'.""")
    for key in metadata:
        if key not in option_names():
            meant = misspelt_options([key]).get(key)
            advice = f"Did you mean `{meant}`?" if meant else f"The options are: {', '.join(option_names())}."
            print(f"The option `{key}` is ignored. {advice}", file=sys.stderr)
    return metadata | {key: value for key in option_names() if (value := getattr(args, key, None)) is not None}


def chosen_options(args: argparse.Namespace) -> Options:
    return Options.from_metadata(chosen_metadata(args))


def dataset_tasks(options: Options) -> list[str]:
    """Return the tasks of the user's dataset, or else of the first suite's built-in one."""
    from lm_eval_longcode.datasets import open_dataset
    from lm_eval_longcode.suites import suites
    from lm_eval_longcode.suites.tasks import task_name

    dataset = open_dataset(options.dataset or suites()[0].default_dataset, options.dataset_revision)
    return [task_name(kind) for kind in dataset.kinds()]


def chosen_tasks(args: argparse.Namespace) -> list[ChosenTask]:
    """Return the samples that the arguments of `add_selection` choose, task by task."""
    from lm_eval_longcode.runner.choosing import choose
    from lm_eval_longcode.suites.tasks import expand_tasks

    options = chosen_options(args)
    return choose(expand_tasks(args.tasks or dataset_tasks(options)), options, args.limit)
