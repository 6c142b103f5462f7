"""Follows a parameter through the calls that pass it on by its bare name."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from dataset_builder.analysis.ladder_syntax import DeclaredParameter
from dataset_builder.analysis.outline import Function, Site
from dataset_builder.analysis.syntax import text_of, walk
from dataset_builder.ladder.code.bindings import bindings_in, is_name
from dataset_builder.ladder.code.calls import Answer, Calls, CertainCall


class Holder(NamedTuple):
    """A function, and its own name for the value."""

    function: Function
    parameter: str


class Handover(NamedTuple):
    function: Function
    parameter: str | None  # None if the value lands in no parameter of its own
    call: CertainCall | None  # None if the handover is only possible, which makes the function neutral


class Step(NamedTuple):
    """What one function does with one of its parameters."""

    handovers: list[Handover]
    fault: str | None = None


class ParameterFlow:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._syntax = calls.syntax
        self._graph = calls.graph
        self._step = functools.cache(self._find_step)
        self._node = functools.cache(self._find_node)

    def parameter_names(self, function: Function) -> list[str]:
        return [p.name for p in self._parameters(function) if p.name and not p.is_receiver]

    def follow(self, start: Holder) -> Answer:
        answer = Answer(neutral={start.function})
        waiting = deque([(start, 1, True)])
        seen = {(start, True)}
        while waiting:
            holder, distance, is_certain = waiting.popleft()
            step = self._step(holder)
            if is_certain:
                answer.fault = answer.fault or step.fault
            for function, parameter, call in step.handovers:
                stays_certain = is_certain and call is not None
                if stays_certain and function is not start.function:
                    answer.gold.setdefault(function, distance)
                answer.neutral.add(function)
                state = (Holder(function, parameter or ""), stays_certain)
                if state not in seen:
                    seen.add(state)
                    if call and stays_certain:
                        answer.calls.append(call)
                    if parameter:
                        waiting.append((state[0], distance + 1, stays_certain))
        answer.neutral -= answer.gold.keys()
        return answer

    def _find_node(self, function: Function) -> Node:
        node = self._calls.node_at(function.path, function.value_at if function.value_at >= 0 else function.at)
        while node.parent and not (node.child_by_field_name("parameters") or node.child_by_field_name("parameter")):
            node = node.parent
        return node

    def _parameters(self, function: Function) -> list[DeclaredParameter]:
        return self._syntax.parameters(self._node(function))

    def _find_step(self, holder: Holder) -> Step:
        function, name = holder
        node = self._node(function)
        uses = [inner for inner in walk(node) if is_name(inner, self._syntax) and text_of(inner) == name]
        handovers: list[Handover] = []
        faults = list(self._unclear_uses(holder, uses))
        for site in self._calls.sites[function]:
            call_node = self._call_node(function.path, site)
            argument_list = call_node.child_by_field_name("arguments") if call_node else None
            if call_node is None or argument_list is None:
                continue
            arguments = self._syntax.arguments(argument_list)
            for position, argument in enumerate(arguments):
                value = argument.value
                while value.type in self._syntax.near_bare and value.named_children:
                    value = value.child_by_field_name("value") or value.named_children[0]
                if value not in uses:
                    continue
                if not argument.keyword and any(earlier.is_spread for earlier in arguments[:position]):
                    faults.append("the parameter is passed after a spread argument")
                call = self._calls.certain.get(site) if value == argument.value else None
                targets = self._possible_targets(function, site)
                if self._graph.resolutions[site].value and not targets:
                    faults.append("the parameter is passed to a value that is called")
                for target in targets:
                    parameter = self._receiving_parameter(target, call_node, position, argument.keyword)
                    is_certain = call is not None and call.callee is target
                    if is_certain and parameter is None:
                        faults.append("the parameter lands in a pattern or a variadic parameter")
                    handovers.append(Handover(target, parameter, call if is_certain else None))
        return Step(handovers, faults[0] if faults else None)

    def _unclear_uses(self, holder: Holder, uses: list[Node]) -> Iterator[str]:
        function, name = holder
        bindings = {b.at for b in bindings_in(self._node(function), self._syntax) if b.name == name and not b.is_member}
        if len(bindings) > 1:
            yield "the parameter is rebound"
        nested = [inner for inner in self._graph.outlines[function.path].functions if inner.parent is function]
        if any(inner.start <= use.start_byte < inner.end for inner in nested for use in uses):
            yield "a nested function uses the parameter"
        own_calls = [site.at for site in self._calls.sites[function] if site.name in self._graph.named]
        for node in walk(self._node(function), self._syntax.unparsed):
            if node.type in self._syntax.unparsed:
                inside = range(node.start_byte, node.end_byte)
                if any(use.start_byte in inside for use in uses) and any(at in inside for at in own_calls):
                    yield "the parameter stands beside a call that the grammar does not see"

    def _call_node(self, path: str, site: Site) -> Node | None:
        """Return the call whose callee ends at the site."""
        node = self._calls.node_at(path, site.at)
        while node.parent is not None and node.type not in self._syntax.unparsed:
            node = node.parent
            if arguments := node.child_by_field_name("arguments"):
                return node if arguments.start_byte > site.at else None
        return None

    def _possible_targets(self, caller: Function, site: Site) -> list[Function]:
        """Return what the call resolves to, its namesakes that may run instead, and the constructors that it runs."""
        found = self._graph.resolutions[site]
        linked = [*self._graph.firm["downstream"][caller], *self._graph.soft["downstream"][caller]]
        name = self._graph.outlines[caller.path].original_name(site.name)
        constructs = bool(found.classes) or site.name in self._graph.rules.own_constructor_calls
        others = [f for f in linked if f.name == name or (constructs and f.role == "constructor")]
        return list(dict.fromkeys([*found.functions, *others]))

    def _receiving_parameter(self, callee: Function, call: Node, position: int, keyword: str | None) -> str | None:
        parameters = self._parameters(callee)
        if keyword:
            return keyword if any(parameter.name == keyword for parameter in parameters) else None
        has_receiver = bool(parameters) and parameters[0].is_receiver
        if has_receiver and (callee.role == "constructor" or self._syntax.binds_receiver(call, parameters[0])):
            parameters = parameters[1:]
        if position >= len(parameters) or any(parameter.is_variadic for parameter in parameters[: position + 1]):
            return None
        return parameters[position].name
