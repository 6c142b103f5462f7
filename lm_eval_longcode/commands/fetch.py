"""Download what a run needs, so that it can run offline."""

import argparse
import sys

from lm_eval_longcode.commands.common import add_selection, chosen_tasks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)


def run(args: argparse.Namespace) -> int:
    failures = 0
    for task in chosen_tasks(args):
        missing = task.selection.dataset.fetch(task.entries)
        for entry, reason in missing.items():
            print(f"{entry.id}: {reason}", file=sys.stderr)
        print(f"{task.name}: {len(task.entries) - len(missing)} of {len(task.entries)} samples are ready")
        failures += len(missing)
    return 1 if failures else 0
