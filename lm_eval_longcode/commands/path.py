"""Print the folder of task definitions, for `lm_eval --include_path`."""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> None:
    from lm_eval_longcode.harness.registration import yaml_folder

    print(yaml_folder())
