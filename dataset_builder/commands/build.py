"""Make a dataset from folders, git URLs, packages, or a file that lists them."""

from __future__ import annotations

import argparse
import datetime
import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from dataset_builder.languages.rust.server import RustServer
from dataset_builder.settings import EMBEDDERS, Settings
from dataset_builder.suites import BUILDER_SUITES
from lm_eval_longcode.commands.common import needs_extra, positive
from lm_eval_longcode.core.sample import WINDOWS, parse_lengths
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.tasks import expand_tasks, parse_task, task_name


def _date(text: str) -> str:
    try:
        return datetime.date.fromisoformat(text).isoformat()
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2024-06-30") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, default = parser.add_argument, Settings(kinds=())
    groups = [suite.name for suite in BUILDER_SUITES if suite.is_default]
    counts = ", ".join(f"{suite.default_samples} in {suite.name}" for suite in BUILDER_SUITES if suite.default_samples)
    add("sources", nargs="+", metavar="SOURCE", help="a folder, URL[@REF], pkg:pypi/..., pkg:npm/..., or a list file")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--name", help="the dataset's name (default: that of DIR)")
    add("--tasks", nargs="+", default=groups, help=f"tasks or groups (default: {' '.join(groups)})")
    add("--lengths", help="buckets such as 8k,16k, or all (default: 8k to 128k; in codereach from 2k)")
    add("--samples", type=positive, default=default.samples, help=f"for each task and length (default: {counts})")
    add("--graph-samples", type=positive, default=default.graph_samples, help="for each GraphCode task (default: 125)")
    add("--seed", type=int, default=default.seed)
    add("--created-after", type=_date, metavar="DATE", help="leave out sources first released on or before this day")
    add("--tokenizer", default=default.tokenizer, help="counts the lengths (default: %(default)s)")
    add("--embedder", action="append", help=f"makes SRE gold; give it once or twice (default: {EMBEDDERS[0]})")
    add("--trust-remote-code", action="store_true", help="let an embedder run the code that it brings")
    add("--names", choices=("replaced", "real"), default=default.names, help="of CodeLadder's functions")
    add("--rust-analyzer", type=Path, metavar="PROGRAM", help="default: the one on the PATH")


def run(args: argparse.Namespace) -> None:
    from dataset_builder.pipeline import build, summary_lines
    from dataset_builder.sources.specs import read_specs

    settings = Settings(
        kinds=_chosen_kinds(args.tasks),
        lengths=parse_lengths(args.lengths) if args.lengths else (),
        samples=args.samples,
        graph_samples=args.graph_samples,
        seed=args.seed,
        tokenizer=args.tokenizer,
        embedders=tuple(args.embedder or EMBEDDERS),
        trust_remote_code=args.trust_remote_code,
        names=args.names,
    )
    if args.names == "real" and all(KINDS[kind].suite.is_likelihood for kind in settings.kinds):
        raise LongcodeError("CodeReach measures what a model learns of fresh names. Leave --names real out.")
    RustServer.program = args.rust_analyzer
    out = args.out.resolve()
    with needs_extra("builder"):
        info = build(read_specs(args.sources), settings, out, args.name or out.name, args.created_after)
    print(*summary_lines(info.build, settings), sep="\n")
    print(f"\nWrote {info.name} ({info.hash}). To run it:")
    print(_run_command(info.build["samples"], out))


def _chosen_kinds(arguments: Sequence[str]) -> tuple[str, ...]:
    """Return the kinds of task that `--tasks` names, by task, by group or by the kind's own name."""
    names = ",".join(arguments).split(",")
    tasks = expand_tasks(task_name(name) if name in KINDS else name for name in names)
    if any(task.official for task in tasks):
        raise LongcodeError(
            "The official tasks read their authors' data, and are not built. Leave them out of --tasks."
        )
    if not tasks:
        raise LongcodeError(f"--tasks is empty. Give tasks, or groups: {', '.join(BUILDER_SUITES.names())}.")
    return tuple(kind.name for kind in KINDS if any(task.kind is kind for task in tasks))


def _run_command(samples: Mapping[str, Mapping[str, int]], out: Path) -> str:
    tasks = [task for task, cells in samples.items() if cells]
    for group in BUILDER_SUITES.names():
        members = [task.name for task in expand_tasks([group])]
        if set(members) <= set(tasks):
            tasks = [*(task for task in tasks if task not in members), group]
    metadata = {"dataset": str(out)}
    lengths = [length for length in WINDOWS if any(length in cells for cells in samples.values())]
    if any(_has_no_default_length(task, cells) for task, cells in samples.items()):
        metadata["lengths"] = ",".join(lengths)
    return (
        f"lm_eval --tasks {','.join(tasks)} --metadata {shlex.quote(json.dumps(metadata))} "
        "--model vllm --model_args pretrained=MODEL --batch_size auto"
    )


def _has_no_default_length(task: str, cells: Mapping[str, int]) -> bool:
    lengths = cells.keys() & WINDOWS.keys()
    return bool(lengths) and lengths.isdisjoint(parse_task(task).kind.suite.default_lengths)
