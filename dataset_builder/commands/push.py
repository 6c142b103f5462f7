"""Export a dataset and upload it to the Hugging Face Hub."""

from __future__ import annotations

import argparse

from dataset_builder.commands import add_dataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset(parser)
    parser.add_argument("repo", metavar="ORG/NAME")
    parser.add_argument("--tasks", nargs="+", default=(), help="only these tasks or groups (default: all)")
    parser.add_argument("--public", action="store_true", help="the default is private")
    parser.add_argument("--dry-run", action="store_true", help="show what would go, and upload nothing")


def run(args: argparse.Namespace) -> None:
    from dataset_builder.publish import push
    from lm_eval_longcode.datasets import open_dataset

    push(open_dataset(args.dataset, args.revision), args.repo, args.tasks, args.public, args.dry_run)
