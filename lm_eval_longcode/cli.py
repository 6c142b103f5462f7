"""The `longcode` command."""

from collections.abc import Sequence

from lm_eval_longcode.commands.common import dispatch

COMMANDS = ("fetch", "plan", "path", "prompts", "score", "baseline", "rescore", "report", "share", "show")


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch(
        "longcode", "Tools around the long-code tasks of lm_eval.", "lm_eval_longcode.commands", COMMANDS, argv
    )
