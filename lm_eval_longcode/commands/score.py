"""Score the replies to `longcode prompts`, and write a normal run folder.

Give it the options that the prompts were written with. It finds the tasks and the files' format by itself.
"""

import argparse
from pathlib import Path

from lm_eval_longcode.batch.prompts import takes_own_ids, tasks_of, unknown_id
from lm_eval_longcode.batch.replies import imported_run, read_replies
from lm_eval_longcode.commands.common import chosen_options
from lm_eval_longcode.commands.prompts import add_shared_arguments, with_settings
from lm_eval_longcode.core.sample import parse_tokens
from lm_eval_longcode.results.folders import write_run
from lm_eval_longcode.results.headline import closing_lines
from lm_eval_longcode.runner.choosing import choose
from lm_eval_longcode.suites.tasks import expand_tasks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("replies", nargs="+", type=Path, metavar="REPLIES", help="files of results, or folders of them, in any order")
    add("--out", type=Path, required=True, metavar="RUN")
    add("--window", help="the model's window, such as 32k: a reply to a prompt that exceeds it is too_long")
    add("--opens-reasoning", action="store_true", help="the chat template opens the reasoning, so replies begin in it")
    add_shared_arguments(parser)


def run(args: argparse.Namespace) -> None:
    options = chosen_options(args)
    window = parse_tokens(args.window) if args.window else None
    lines = read_replies(args.replies)
    tasks = expand_tasks(args.tasks) if args.tasks else tasks_of(line.id for line in lines)
    if not tasks:
        raise unknown_id(lines[0].id)
    chosen = with_settings(choose(tasks, options, args.limit), args)
    args.out.mkdir(parents=True, exist_ok=True)
    imported = imported_run(chosen, lines, takes_own_ids(options), args.model, args.limit, window, args.opens_reasoning)
    write_run(args.out, imported)
    print(closing_lines(imported))
