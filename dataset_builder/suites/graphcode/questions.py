"""A question's gold and neutral names, and the filters that drop an unfair one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from dataset_builder.analysis.graph import CallGraph, Edges
from dataset_builder.analysis.outline import Function


@dataclass(frozen=True)
class GraphQuestion:
    graph: CallGraph
    anchor: Function
    direction: str
    hops: tuple[list[Function], ...]  # the functions that firm edges first reach at each hop
    neutral: list[str]

    @property
    def names(self) -> list[list[str]]:
        """The gold names, hop by hop. A name stands at the first hop that reaches it."""
        first = {f.name for f in self.hops[0]}
        return [sorted(first), *(sorted({f.name for f in hop} - first) for hop in self.hops[1:])]

    @property
    def gold(self) -> list[str]:
        return [name for hop in self.names for name in hop]

    @property
    def needs_other_file(self) -> bool:
        """Whether the anchor's file alone cannot give the whole answer."""
        needed = self.hops if self.direction == "upstream" else self.hops[:1]
        return any(function.path != self.anchor.path for hop in needed for function in hop)


def _step(functions: Iterable[Function], *edges: Edges) -> list[Function]:
    return list(dict.fromkeys(far for near in functions for table in edges for far in table[near]))


def ask(graph: CallGraph, anchor: Function, direction: str, depth: int) -> GraphQuestion:
    firm, soft = graph.firm[direction], graph.soft[direction]
    hops = [[f for f in _step([anchor], firm) if f is not anchor]]
    reached = _step([anchor], firm, soft)
    if depth == 2:
        hops.append([f for f in _step(hops[0], firm) if f is not anchor and f not in hops[0]])
        reached += _step(reached, firm, soft)
    neutral = {anchor.name} | {f.name for f in reached}
    # A model may name a constructor by its class.
    neutral |= {f.owner.name for f in reached if f.role == "constructor" and f.owner}
    gold = {f.name for hop in hops for f in hop}
    return GraphQuestion(graph, anchor, direction, tuple(hops), sorted(neutral - gold))


MIN_GOLD, MAX_GOLD = 2, 20
MAX_ANCHOR_CHARACTERS = 6000
MIN_NAME_LENGTH = 3
_GENERIC = {"main", "run", "get", "call", "inner", "wrapper", "wrapped", "decorator", "callback", "func", "fn"}
_GENERIC |= {"handler", "helper", "init", "default", "execute", "process", "handle"}


def _is_called_unseen(graph: CallGraph, function: Function) -> bool:
    """Whether it is passed around, registered by a decorator, or could be looked up by a string."""
    name = function.name
    prefixes = [name[: n + 1] for n, letter in enumerate(name) if letter == "_" and n > 1]
    by_string = not graph.strings.isdisjoint([name, *prefixes])
    is_registered = not graph.rules.transparent_decorators.issuperset(function.decorators)
    return function in graph.escaping or by_string or is_registered


def _has_dynamic_dispatch(question: GraphQuestion) -> bool:
    followed = [question.anchor, *(function for hop in question.hops[:-1] for function in hop)]
    if question.direction == "downstream":
        return not question.graph.dynamic.isdisjoint(followed)
    return any(_is_called_unseen(question.graph, function) for function in followed)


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
    "dynamic dispatch": _has_dynamic_dispatch,
    "more neutral than gold": lambda q: len(q.neutral) > len(q.gold),
}
DUPLICATE = "duplicate"  # the same gold as an earlier question of the tree and stratum


def first_fault(question: GraphQuestion) -> str | None:
    return next((name for name, drops in FILTERS.items() if drops(question)), None)
