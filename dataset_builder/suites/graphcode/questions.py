"""A question's gold and neutral names, and the filters that drop an unfair one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass

from dataset_builder.analysis import walk_hops
from dataset_builder.analysis.graph import CallGraph, Direction
from dataset_builder.analysis.outline import Function


@dataclass(frozen=True)
class GraphQuestion:
    graph: CallGraph
    anchor: Function
    direction: Direction
    hops: tuple[list[Function], ...]  # the functions that firm edges first reach at each hop

    @property
    def names(self) -> list[list[str]]:
        """The gold names, hop by hop. A name stands at the first hop that reaches it."""
        first = {f.name for f in self.hops[0]}
        return [sorted(first), *(sorted({f.name for f in hop} - first) for hop in self.hops[1:])]

    @property
    def gold(self) -> list[str]:
        return [name for hop in self.names for name in hop]

    @property
    def followed(self) -> list[Function]:
        """The functions whose calls, or callers, make the answer."""
        return [self.anchor, *(function for hop in self.hops[:-1] for function in hop)]

    @property
    def written_neutral(self) -> list[str]:
        """The neutral names without the calls that the language makes, which are much the same for every question."""
        return self._other_names(self.graph.within(self.anchor, self.direction, len(self.hops)))

    @functools.cached_property
    def reached(self) -> set[Function]:
        """All that may be an answer, also through the calls that the language makes."""
        return self.graph.within_any(self.anchor, self.direction, len(self.hops))

    @property
    def neutral(self) -> list[str]:
        return self._other_names(self.reached)

    def _other_names(self, functions: Collection[Function]) -> list[str]:
        """Return the names that are not gold. A model may name a constructor by its class."""
        classes = {f.owner.name for f in functions if f.role == "constructor" and f.owner}
        return sorted(({f.name for f in functions} | classes) - set(self.gold))

    @property
    def needs_other_file(self) -> bool:
        """Whether the anchor's file alone cannot give the whole answer."""
        needed = self.hops if self.direction == "upstream" else self.hops[:1]
        return any(function.path != self.anchor.path for hop in needed for function in hop)


def ask(graph: CallGraph, anchor: Function, direction: Direction, depth: int) -> GraphQuestion:
    distances = walk_hops([anchor], graph.firm[direction].__getitem__, depth)
    hops = tuple([f for f, distance in distances.items() if distance == hop] for hop in range(1, depth + 1))
    return GraphQuestion(graph, anchor, direction, hops)


MIN_GOLD, MAX_GOLD = 2, 20
MAX_ANCHOR_CHARACTERS = 6000
MIN_NAME_LENGTH = 3
_GENERIC = {"main", "run", "get", "call", "inner", "wrapper", "wrapped", "decorator", "callback", "func", "fn"}
_GENERIC |= {"handler", "helper", "init", "default", "execute", "process", "handle"}


def _forgives_a_mistake(question: GraphQuestion) -> bool:
    """Whether a call that goes elsewhere, such as `table.get(key)`, has the name of a function that is implied.

    An answer holds bare names, so it could not be told whether that name is a mistake.
    """
    if question.direction == "upstream":
        return False
    sites = (site for f in question.followed for site in question.graph.outlines[f.path].sites if site.holder is f)
    implied = {function.name for function in question.reached}.difference(question.gold, question.written_neutral)
    return any(site.is_call and site.name in implied for site in sites)


def _has_ambiguous_anchor(question: GraphQuestion) -> bool:
    anchor = question.anchor
    twins = [f for f in question.graph.named[anchor.name] if (f.path, f.qualname) == (anchor.path, anchor.qualname)]
    # With a namesake in the gold, repeating the anchor's name would earn credit.
    return len(twins) > 1 or anchor.name in question.gold


def _has_generic_name(question: GraphQuestion) -> bool:
    name = question.anchor.name.strip("_")
    return name in _GENERIC or len(name) < MIN_NAME_LENGTH


FILTERS: dict[str, Callable[[GraphQuestion], bool]] = {
    "constructor, property or dunder": lambda q: q.anchor.role not in ("plain", "member"),
    "nested function": lambda q: q.anchor.parent is not None,
    "object member": lambda q: q.anchor.role == "member" and q.direction == "upstream",
    "stub": lambda q: q.anchor.stub,
    "builtin name": lambda q: q.anchor.name in q.graph.rules.builtin_names,
    "generic name": _has_generic_name,
    "anchor too long": lambda q: q.anchor.end - q.anchor.start > MAX_ANCHOR_CHARACTERS,
    "ambiguous anchor": _has_ambiguous_anchor,
    "result too small": lambda q: len(q.gold) < MIN_GOLD,
    "result too large": lambda q: len(q.gold) > MAX_GOLD,
    "empty second hop": lambda q: not q.names[-1],
    "dynamic dispatch": lambda q: q.graph.hides_calls(q.followed, q.direction),
    "more neutral than gold": lambda q: len(q.written_neutral) > len(q.gold),
    "calls that the language makes": lambda q: q.graph.is_too_much(q.reached) or _forgives_a_mistake(q),
}
DUPLICATE = "duplicate"  # the same gold as an earlier question of the tree and stratum


def first_fault(question: GraphQuestion) -> str | None:
    return next((name for name, drops in FILTERS.items() if drops(question)), None)
