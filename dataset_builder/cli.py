"""The `longcode-builder` command. Its subcommands import late, so that `--help` is quick."""

import argparse
import datetime
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dataset_builder.settings import EMBEDDERS, Settings
from lm_eval_longcode import __version__
from lm_eval_longcode.commands.common import needs_extra, positive, run_command
from lm_eval_longcode.core.sample import parse_lengths
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS

SHOWN_FAULTS = 50


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="longcode-builder", description="Make, check and publish long-code datasets.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, run in {"build": _build, "audit": _audit, "export": _export, "push": _push}.items():
        commands.add_parser(name, help=run.__doc__, description=run.__doc__).set_defaults(command=run)
    build, audit, export, push = commands.choices.values()
    if "build" in (sys.argv[1:] if argv is None else argv)[:1]:
        _add_build_arguments(build)
    for command in (audit, export, push):
        about = "a release such as v1, a recipe or export folder, or a Hub id"
        command.add_argument("dataset", metavar="DATASET", help=about)
        command.add_argument("--revision", help="of a Hub id")
    for command in (export, push):
        command.add_argument("--tasks", nargs="+", default=(), help="only these tasks or groups (default: all)")
    export.add_argument("--out", type=Path, required=True, metavar="DIR")
    push.add_argument("repo", metavar="ORG/NAME")
    push.add_argument("--public", action="store_true", help="the default is private")
    push.add_argument("--dry-run", action="store_true", help="show what would go, and upload nothing")
    with _exiting_cleanly():
        return run_command(parser, argv)


def _add_build_arguments(parser: argparse.ArgumentParser) -> None:
    from dataset_builder.suites import BUILDER_SUITES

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


def _date(text: str) -> str:
    try:
        return datetime.date.fromisoformat(text).isoformat()
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2024-06-30") from None


def _build(args: argparse.Namespace) -> None:
    """Make a dataset from folders, git URLs, packages, or a file that lists them."""
    from dataset_builder.languages.rust.server import RustServer
    from dataset_builder.pipeline import build, chosen_kinds, lm_eval_command, summary_lines
    from dataset_builder.sources.specs import read_specs

    settings = Settings(
        kinds=chosen_kinds(args.tasks),
        lengths=parse_lengths(args.lengths) if args.lengths else (),
        samples=args.samples,
        graph_samples=args.graph_samples,
        seed=args.seed,
        tokenizer=args.tokenizer,
        embedders=tuple(args.embedder or EMBEDDERS),
        trust_remote_code=args.trust_remote_code,
        names=args.names,
    )
    if args.names == "real" and not any(KINDS[kind].suite.has_replies for kind in settings.kinds):
        raise LongcodeError("CodeReach measures what a model learns of fresh names. Leave --names real out.")
    RustServer.program = args.rust_analyzer
    out = args.out.resolve()
    with needs_extra("builder"):
        info = build(read_specs(args.sources), settings, out, args.name or out.name, args.created_after)
    print(*summary_lines(info.build, settings), sep="\n")
    print(f"\nWrote {info.name} ({info.hash}). To run it:")
    print(lm_eval_command(info.build["samples"], out))


def _audit(args: argparse.Namespace) -> int:
    """Check a dataset's gold against its rendered prompts. Exits with 1 if it finds a fault."""
    from dataset_builder.audit import audit, count_tables
    from lm_eval_longcode.datasets import open_dataset

    dataset = open_dataset(args.dataset, args.revision)
    entries = [entry for kind in dataset.kinds() for entry in dataset.entries(kind)]
    with needs_extra("builder"):
        faults, tallies = audit(dataset, entries)
    print(count_tables(entries))
    for label, count in sorted(tallies.items()):
        print(f"{count:>8}  {label}")
    for sample_id, fault in faults[:SHOWN_FAULTS]:
        print(f"FAULT {sample_id}: {fault}")
    print(f"{dataset.info.name} ({dataset.info.hash}): {len(entries)} samples, {len(faults)} faults")
    return 1 if faults else 0


def _export(args: argparse.Namespace) -> None:
    """Write a dataset as Parquet that needs neither its sources nor this package."""
    from dataset_builder.publish import export
    from lm_eval_longcode.datasets import open_dataset

    for config, count in export(open_dataset(args.dataset, args.revision), args.out, args.tasks).items():
        print(f"{config}: {count} rows")
    print(f"Wrote {args.out}")


def _push(args: argparse.Namespace) -> None:
    """Export a dataset and upload it to the Hugging Face Hub."""
    from dataset_builder.publish import push
    from lm_eval_longcode.datasets import open_dataset

    push(open_dataset(args.dataset, args.revision), args.repo, args.tasks, args.public, args.dry_run)


@contextmanager
def _exiting_cleanly() -> Iterator[None]:
    """Turn a request to terminate into an exception, so that servers are stopped and scratch copies removed."""

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # A second one must not cut the clean-up short.
        raise SystemExit(128 + number)

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    # `nohup` has set SIGHUP to be ignored, and that stands.
    handled = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]
    for number in handled:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
