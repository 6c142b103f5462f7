"""Check a dataset's gold against its rendered prompts. Exits with 1 if it finds a fault."""

from __future__ import annotations

import argparse

from dataset_builder.commands import add_dataset
from lm_eval_longcode.commands.common import needs_extra

SHOWN_FAULTS = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset(parser)


def run(args: argparse.Namespace) -> int:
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
