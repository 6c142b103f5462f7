"""The `longcode` command. Each subcommand is a module, whose docstring is its help."""

import argparse
import importlib
import pydoc
import sys
from collections.abc import Sequence
from pathlib import Path

from lm_eval_longcode.commands.common import run_command
from lm_eval_longcode.core.version import __version__

COMMANDS = ("fetch", "plan", "path", "prompts", "score", "baseline", "rescore", "report", "share", "show")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="longcode", description="Tools around the long-code tasks of lm_eval.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    words = sys.argv[1:] if argv is None else argv
    for name in COMMANDS:
        command = commands.add_parser(name, help=pydoc.synopsis(str(Path(__file__).parent / "commands" / f"{name}.py")))
        if name in words[:1]:  # No other command is imported, so `--help` is quick.
            module = importlib.import_module(f"lm_eval_longcode.commands.{name}")
            command.description = module.__doc__
            module.add_arguments(command)
            command.set_defaults(command=module.run)
    return run_command(parser, argv)
