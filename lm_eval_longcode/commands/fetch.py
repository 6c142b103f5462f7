"""Download what a run needs, so that it can run offline."""

from __future__ import annotations

import argparse
import sys

from lm_eval_longcode.commands.common import add_selection, chosen_samples
from lm_eval_longcode.errors import SampleError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)


def run(args: argparse.Namespace) -> int:
    failures = 0
    for task, dataset, entries in chosen_samples(args):
        dataset.fetch(entries)
        ready = len(entries)
        # Only an official record can turn out not to match what was downloaded for it.
        for entry in entries if task.official else ():
            try:
                dataset.load(entry)
            except SampleError as error:
                print(f"{entry.id}: {error}", file=sys.stderr)
                ready, failures = ready - 1, failures + 1
        print(f"{task.name}: {ready} of {len(entries)} samples are ready")
    return int(failures > 0)
