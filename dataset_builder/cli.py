"""The `longcode-builder` command."""

from __future__ import annotations

from collections.abc import Sequence

from lm_eval_longcode.commands.common import dispatch

COMMANDS = ("build", "audit", "export", "push")


def main(argv: Sequence[str] | None = None) -> int:
    modules = {name: f"dataset_builder.commands.{name}" for name in COMMANDS}
    return dispatch("longcode-builder", "Make, check and publish long-code datasets.", modules, argv)
