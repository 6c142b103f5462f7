"""The calls that CodeLadder counts, and the questions about who reaches whom."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tree_sitter import Node

from dataset_builder.analysis.graph import CallGraph
from dataset_builder.analysis.outline import Function, Site
from dataset_builder.ladder.code.bindings import Chain, chain_of
from dataset_builder.ladder.code.cleaning import syntax_of

Direction = Literal["upstream", "downstream"]


class CertainCall(NamedTuple):
    """A call that resolves to one function, on which no two readers would disagree."""

    caller: Function
    site: Site
    callee: Function


@dataclass
class Answer:
    """What analysis says of one question."""

    gold: dict[Function, int] = field(default_factory=dict)  # each with its distance from the anchor, in calls
    neutral: set[Function] = field(default_factory=set)
    calls: list[CertainCall] = field(default_factory=list)  # those by which the gold is reached
    fault: str | None = None  # why the question cannot be made fair


class Calls:
    def __init__(self, graph: CallGraph) -> None:
        self.graph = graph
        self.syntax = syntax_of(graph.tree.language)
        self._roots: dict[str, Node] = {}
        places = Counter((function.path, function.qualname) for function in graph.functions)
        self.ordinary = dict.fromkeys(
            f for f in graph.functions if places[f.path, f.qualname] == 1 and self._is_plain(f)
        )
        self.sites: defaultdict[Function, list[Site]] = defaultdict(list)
        self.certain: dict[Site, CertainCall] = {}
        self._edges: dict[Direction, defaultdict[Function, list[CertainCall]]] = {
            "upstream": defaultdict(list),
            "downstream": defaultdict(list),
        }
        for site in graph.resolutions:
            if site.is_call and site.holder:
                self.sites[site.holder].append(site)
                if call := self._certain_call(site.holder, site):
                    self.certain[site] = call
                    self._edges["downstream"][call.caller].append(call)
                    self._edges["upstream"][call.callee].append(call)

    def _is_plain(self, function: Function) -> bool:
        """Whether a function may be gold: an answer can name it in only one way, and a context can show it."""
        in_function = function.parent is not None
        return function.role == "plain" and not (
            in_function or function.stub or self.graph.outlines[function.path].misread
        )

    def _certain_call(self, caller: Function, site: Site) -> CertainCall | None:
        targets = self.graph.resolutions[site].functions
        if len(targets) != 1 or caller not in self.ordinary or targets[0] not in self.ordinary:
            return None
        callee = targets[0]
        is_firm = callee in self.graph.firm["downstream"][caller]
        if not is_firm or self.graph.resolutions[site].value or site.name != callee.name:
            return None
        if callee.owner and self.receiver(caller.path, site) == ("super",):
            return None
        return CertainCall(caller, site, callee)

    def node_at(self, path: str, offset: int) -> Node:
        if path not in self._roots:
            self._roots[path] = self.graph.tree.language.parse(path, self.graph.texts[path].encode())
        node = self._roots[path].descendant_for_byte_range(offset, offset + 1)
        assert node is not None
        return node

    def receiver(self, path: str, site: Site) -> Chain:
        """Return the names before the called one: `self`, `store` of `self.store.open()`."""
        name = self.node_at(path, site.at)
        if name.parent is None or name.parent.start_byte == name.start_byte or name.parent.end_byte != name.end_byte:
            return ()
        return chain_of(name.parent.named_children[:-1], self.syntax)

    def callers_of(self, function: Function) -> list[Function]:
        return [call.caller for call in self._edges["upstream"][function]]

    def reach(self, anchor: Function, direction: Direction, hops: int) -> Answer:
        answer = Answer()
        frontier = [anchor]
        for distance in range(1, hops + 1):
            calls = [call for function in frontier for call in self._edges[direction][function]]
            frontier = []
            for call in calls:
                far = call.caller if direction == "upstream" else call.callee
                if far is not anchor and far not in answer.gold:
                    answer.gold[far] = distance
                    answer.calls.append(call)
                    frontier.append(far)
        if answer.gold:
            answer.neutral = self._possibly_reached([anchor], direction, hops) - answer.gold.keys()
        return answer

    def _possibly_reached(self, start: Sequence[Function], direction: Direction, hops: int) -> set[Function]:
        """Follow every edge, however unsure. A nested function's calls count for the one around it too."""
        reached = set(start)
        frontier = set(start)
        for _ in range(hops):
            frontier = set(self._neighbours(frontier, direction)) - reached
            reached |= frontier
        return reached

    def _neighbours(self, functions: Iterable[Function], direction: Direction) -> Iterable[Function]:
        for function in functions:
            yield from self.graph.firm[direction][function]
            yield from self.graph.soft[direction][function]
