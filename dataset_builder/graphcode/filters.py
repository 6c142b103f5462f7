"""The quality filters, in the order in which they apply. A question counts for the first that drops it."""

from __future__ import annotations

from collections.abc import Callable

from dataset_builder.analysis.graph import CallGraph
from dataset_builder.analysis.outline import Function
from dataset_builder.graphcode.questions import GraphQuestion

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
