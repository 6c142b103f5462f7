"""The subcommands of `longcode-builder`. Each module has `add_arguments` and `run`, and imports late."""

import argparse


def add_dataset(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dataset", metavar="DATASET", help="a release such as v1, a recipe or export folder, or a Hub id"
    )
    parser.add_argument("--revision", help="of a Hub id")
