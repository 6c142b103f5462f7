"""Write the prompts of one-turn tasks as files, for a batch API or any other way to a model.

`longcode score` makes a run of their replies.
"""

import argparse
import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lm_eval_longcode.batch.formats import FORMATS, Size, write_prompts
from lm_eval_longcode.batch.prompts import id_maker, pending_by_context
from lm_eval_longcode.commands.common import add_selection, chosen_options, chosen_tasks, positive
from lm_eval_longcode.core.options import option_names
from lm_eval_longcode.core.sample import parse_tokens
from lm_eval_longcode.core.tables import markdown
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.folders import read_runs
from lm_eval_longcode.runner.choosing import ChosenTask

_FLAGS_OF_SCORE = ("model", "dataset", "lengths", "subset", "limit", "system_instruction")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR")
    add("--missing-from", type=Path, metavar="RUN", help="only the samples that this run lacks, or that failed in it")
    add_shared_arguments(parser)


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    """Add what `score` takes too, so that one list of options serves both."""
    add = parser.add_argument
    add("--format", choices=FORMATS, default="jsonl", help="of the prompts' files")
    add("--model", help="the model's name; a provider's format needs it")
    add("--file-tokens", metavar="TOKENS", help="at most about so many prompt tokens in a file of prompts, such as 5m")
    add("--gen_kwargs", "--gen-kwargs", nargs="+", default=[], metavar="KEY=VALUE", help="as for lm_eval")
    add("--max-gen-toks", type=positive, help="as in --gen_kwargs: replaces every sample's reply budget")
    add("--system-instruction", "--system_instruction", help="as for lm_eval")
    add_selection(parser)


def run(args: argparse.Namespace) -> None:
    if chosen_options(args).max_cost is not None:
        raise LongcodeError("A batch cannot stop at `max_cost`. Leave it out, and use `longcode plan --budget`.")
    if args.format != "jsonl" and not args.model:
        raise LongcodeError("Each request of a provider's batch names its model. Give it with --model.")
    chosen = with_settings(chosen_tasks(args), args)
    contexts = pending_by_context(chosen)
    limit, line_maker = FORMATS[args.format]
    limit = limit + Size(tokens=parse_tokens(args.file_tokens) if args.file_tokens else sys.maxsize)
    if args.missing_from:
        done = _ended_ids(args.missing_from, {pending.id for questions in contexts for pending in questions})
        contexts = [[pending for pending in questions if pending.id not in done] for questions in contexts]
    if not any(contexts):
        print(f"No sample is missing from {args.missing_from}, so nothing is written.")
        return
    files = write_prompts(args.out, contexts, line_maker(args.model, chosen[0].setup), limit)
    rows = [
        [str(path), f"{size['requests']:,}", f"{size['bytes'] / 1e6:.1f}", f"{size['tokens']:,}"]
        for path, size in files.items()
    ]
    print(markdown(["file", "requests", "MB", "prompt tokens, about"], rows))
    print(f"To score the replies, run: longcode score REPLIES... --out RUN {_flags_for_score(args, chosen)}")


def with_settings(chosen: Sequence[ChosenTask], args: argparse.Namespace) -> list[ChosenTask]:
    """Return the tasks with the user's system instruction, reply budget and decoding settings."""
    budget = args.max_gen_toks
    decoding: dict[str, Any] = {}
    if args.gen_kwargs:
        from lm_eval_longcode.harness.offline import read_gen_kwargs

        budget, decoding = read_gen_kwargs([*args.gen_kwargs, *([f"max_new_tokens={budget}"] if budget else [])])
    return [task.set_up(system=args.system_instruction, budget=budget, decoding=decoding) for task in chosen]


def _ended_ids(run_folder: Path, chosen_ids: set[str]) -> set[str]:
    """Return the ids that a new batch would not change: those that are scored or too long."""
    statuses = []
    for saved in read_runs(run_folder):
        for task, records in saved.records.items():
            full_id = id_maker(saved.facts(task))
            statuses += [(full_id(record.id), record.status) for record in records]
    if chosen_ids.isdisjoint(given_id for given_id, _ in statuses):
        raise LongcodeError(f"{run_folder} has none of the chosen samples. Give the options that it was scored with.")
    return {given_id for given_id, status in statuses if status != "error"}


def _flags_for_score(args: argparse.Namespace, chosen: Sequence[ChosenTask]) -> str:
    """Return the flags that choose these samples again, and that tell this run from another."""
    setup = chosen[0].setup
    flags = {name: getattr(args, name) for name in _FLAGS_OF_SCORE} | {"max_gen_toks": setup.budget}
    flags["tasks"] = ",".join(args.tasks or ())
    metadata = {key: value for key, value in json.loads(args.metadata).items() if key in option_names()}
    flags |= {
        "metadata": metadata and json.dumps(metadata),
        "gen_kwargs": setup.decoding and json.dumps(setup.decoding),
    }
    return " ".join(f"--{name.replace('_', '-')} {shlex.quote(str(value))}" for name, value in flags.items() if value)
