"""Download what a run needs, so that it can run offline."""

from __future__ import annotations

import argparse

from lm_eval_longcode.commands.common import add_selection, chosen_samples


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)


def run(args: argparse.Namespace) -> None:
    for task, dataset, entries in chosen_samples(args):
        dataset.fetch(entries)
        print(f"{task.name}: {len(entries)} samples are ready")
