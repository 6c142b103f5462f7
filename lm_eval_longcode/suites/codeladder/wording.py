"""What stands around the context of a CodeLadder prompt. Each kind words its own question."""

from __future__ import annotations

from lm_eval_longcode.core.layout import SEPARATOR
from lm_eval_longcode.core.sample import Anchor
from lm_eval_longcode.suites import KINDS

PREAMBLE = (
    "Read the following source files. They may come from several projects, and a file may be an excerpt. "
    "A question about them comes at the end.\n\n"
)


def no_context(repo: str) -> str:
    """Return what stands in for the context in the memorisation check."""
    return f"(The files are not shown. Answer from what you know of the project {repo}.)"


def question(kind: str, anchor: Anchor) -> str:
    """Return all that follows the context."""
    return SEPARATOR + KINDS[kind].ask(anchor, place="above")
