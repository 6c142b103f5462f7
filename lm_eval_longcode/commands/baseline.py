"""Answer without a model, and write a normal run folder."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from tqdm import tqdm

from lm_eval_longcode.commands.common import add_selection, chosen_tasks
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.folders import write_run
from lm_eval_longcode.results.headline import closing_lines
from lm_eval_longcode.results.settings import RunFile
from lm_eval_longcode.runner.baselines import baseline_names, has_baseline, play
from lm_eval_longcode.runner.choosing import ChosenTask, by_context, results_without_harness


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", help="oracle, empty, everything, leftovers, lexical; on CodeLadder also same_file, imports"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="RUN")
    add_selection(parser)


def run(args: argparse.Namespace) -> None:
    args.tool_protocol = "text"  # A baseline writes its calls as text, whatever the metadata asks.
    chosen = _tasks_that_have_it(args)
    args.out.mkdir(parents=True, exist_ok=True)
    played = {}
    for task, entry in tqdm([pair for pairs in by_context(chosen) for pair in pairs], args.name, disable=None):
        played[task.name, entry.id] = play(args.name, task.job(entry))
    records = {task.name: [played[task.name, entry.id] for entry in task.entries] for task in chosen}
    file = RunFile(results_without_harness(chosen, args.name, "baseline", args.limit), records)
    write_run(args.out, file)
    print(closing_lines(file))
    for name, of_task in records.items():
        if line := _recall_by_length(of_task):
            print(f"Evidence recall of {name}: {line}")


def _recall_by_length(records: Sequence[Record]) -> str:
    recalls = defaultdict(list)
    for record in records:
        if record.evidence_recall is not None:
            recalls[record.length].append(record.evidence_recall)
    return ", ".join(f"{fmean(values):.2f} at {length}" for length, values in recalls.items())


def _tasks_that_have_it(args: argparse.Namespace) -> list[ChosenTask]:
    if args.name not in baseline_names():
        raise LongcodeError(f"Unknown baseline {args.name!r}. Choose from: {', '.join(baseline_names())}.")
    asked = chosen_tasks(args)
    context = asked[0].selection.options.context
    able = [task for task in asked if has_baseline(task.selection.task.kind, args.name, context)]
    lacking = [task.name for task in asked if task not in able]
    problem = f"There is no baseline {args.name} for {', '.join(lacking)}{' with tools' if context == 'tools' else ''}"
    if not able:
        names = [name for name in baseline_names() if has_baseline(asked[0].selection.task.kind, name, context)]
        advice = f"Choose from: {', '.join(names)}." if names else "A model that uses no context gains 0 there."
        raise LongcodeError(f"{problem}. {advice}")
    if lacking:
        print(f"{problem}, so the run goes on with the other tasks.", file=sys.stderr)
    return able
