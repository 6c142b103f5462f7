"""Write a dataset as Parquet that needs neither its sources nor this package."""

from __future__ import annotations

import argparse
from pathlib import Path

from dataset_builder.commands import add_dataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset(parser)
    parser.add_argument("--tasks", nargs="+", default=(), help="only these tasks or groups (default: all)")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")


def run(args: argparse.Namespace) -> None:
    from dataset_builder.publish import export
    from lm_eval_longcode.datasets import open_dataset

    for config, count in export(open_dataset(args.dataset, args.revision), args.out, args.tasks).items():
        print(f"{config}: {count} rows")
    print(f"Wrote {args.out}")
