"""What one question's gold and neutral names are."""

from __future__ import annotations

from collections.abc import Iterable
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
