"""Small parts of sentences."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from lm_eval_longcode.core.lengths import WINDOWS
from lm_eval_longcode.kinds import KINDS, Suite, kinds_of
from lm_eval_longcode.run.means import sorted_lengths


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)


def listed(items: Sequence[str]) -> str:
    """Join items as in a sentence."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def length_span(lengths: Iterable[str | None]) -> str:
    """Return `8k to 128k`, or a list where there are two lengths or a gap. Empty if there is none."""
    names, every = sorted_lengths(lengths), list(WINDOWS)
    if len(names) > 2 and names == every[every.index(names[0]) : every.index(names[-1]) + 1]:
        return f"{names[0]} to {names[-1]}"
    return listed(names) if names else ""


def tasks_and_lengths(suite: Suite, kinds: Sequence[str], lengths: Sequence[str]) -> str:
    """Return what follows a count of samples, such as ` of callers at 8k to 32k`. All of a suite's tasks go unnamed."""
    text = f" of {listed([KINDS[kind].title for kind in kinds])}" if 0 < len(kinds) < len(kinds_of(suite)) else ""
    return f"{text} at {length_span(lengths)}" if lengths else text
