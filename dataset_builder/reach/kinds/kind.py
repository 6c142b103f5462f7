"""What a kind of probe gives the builder."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from dataset_builder.ladder.code.project import ShownProject
    from dataset_builder.reach.definitions import CodeSpan, GroupFunction


class ShownProbe(NamedTuple):
    """A probe and its function, as the audit reads them from a sample's text."""

    name: str
    lead: str
    target: str
    parameters: str  # of the function of that name, with the parentheses
    spaced_context: str  # with single spaces for all white space


@dataclass(frozen=True)
class ProbeKind:
    name: str
    group_tokens: int  # the most that a group's definitions and probes take
    needs: str  # what a function must have, as in "functions without ..."
    # The real code that could make a function's probe, best first.
    spans: Callable[[ShownProject, GroupFunction], Sequence[CodeSpan]]
    check: Callable[[ShownProbe], Iterable[str]]
