"""Print the folder of task definitions, for `lm_eval --include_path`."""

import argparse

from lm_eval_longcode.core.task_files import yaml_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> None:
    print(yaml_folder())
