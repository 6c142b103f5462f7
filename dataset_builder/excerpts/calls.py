"""The calls on which no two readers would disagree: who reaches whom, and where a parameter is passed on."""

import functools
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tree_sitter import Node

from dataset_builder.analysis import walk_hops
from dataset_builder.analysis.graph import CallGraph, Direction
from dataset_builder.analysis.language import DeclaredParameter, LadderSyntax
from dataset_builder.analysis.outline import Function, Site, text_of, walk

Chain = tuple[str, ...]  # the names of an expression or a type in source order, such as `self`, `store`, `open`


class Binding(NamedTuple):
    name: str
    at: int
    chain: Chain
    is_member: bool  # it is assigned to an object, or is a parameter that declares a field


def is_name(node: Node, syntax: LadderSyntax) -> bool:
    if node.named_child_count:
        return False
    return "identifier" in node.type or node.type in syntax.self_names


def chain_of(nodes: Iterable[Node], syntax: LadderSyntax) -> Chain:
    """Return the names in these nodes, less those of arguments and bodies."""
    names = []
    for node in nodes:
        if node.type not in syntax.opaque:
            names += [text_of(inner) for inner in (node, *walk(node, syntax.opaque)) if is_name(inner, syntax)]
    return tuple(names)


def chain_before(token: Node, syntax: LadderSyntax) -> Chain:
    """Return the names that lead up to one among tokens that the grammar does not parse."""
    names = []
    before = token.prev_sibling
    while before is not None and (before.is_named or before.type in (".", "::", "?")):
        if is_name(before, syntax):
            names.append(text_of(before))
        before = before.prev_sibling
    return tuple(reversed(names))


def bindings_in(node: Node, syntax: LadderSyntax) -> Iterator[Binding]:
    for binder in (node, *walk(node)):
        if binder.type not in syntax.bindings:
            continue
        field = syntax.bindings[binder.type]
        if field is None:
            targets = [child for child in binder.named_children if is_name(child, syntax)]
        else:
            targets = binder.children_by_field_name(field)
        if not targets:
            continue
        others = [child for child in binder.named_children if child not in targets]
        chain = chain_of(syntax.value_nodes(binder) or others, syntax)
        declares_field = any(child.type in syntax.field_markers for child in binder.children)
        for target in targets:
            for name, is_member in _target_names(target, syntax):
                yield Binding(text_of(name), name.start_byte, chain, is_member or declares_field)


def _target_names(target: Node, syntax: LadderSyntax) -> Iterator[tuple[Node, bool]]:
    if target.type in syntax.member_accesses:
        yield target.named_children[-1], True
    elif is_name(target, syntax):
        yield target, False
    elif "subscript" not in target.type and "index" not in target.type:  # `a[b] = c` binds no name
        for child in target.named_children:
            yield from _target_names(child, syntax)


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
        self.syntax = graph.tree.language.ladder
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
            self._roots[path] = self.graph.tree.language.parse(path, self.graph.tree.data[path])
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
        first_calls: dict[Function, CertainCall] = {}

        def neighbours(near: Function) -> Iterator[Function]:
            for call in self._edges[direction][near]:
                far = call.caller if direction == "upstream" else call.callee
                first_calls.setdefault(far, call)
                yield far

        distances = walk_hops([anchor], neighbours, hops)
        gold = {function: distance for function, distance in distances.items() if function is not anchor}
        if not gold:
            return Answer()
        is_hidden = self.graph.hides_calls((f for f, distance in distances.items() if distance < hops), direction)
        neutral = self.graph.within(anchor, direction, hops) - gold.keys()
        return Answer(gold, neutral, [first_calls[f] for f in gold], "dynamic dispatch" if is_hidden else None)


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
                firm, soft, is_dynamic = self._graph.targets[site]
                targets = list(dict.fromkeys([*firm, *soft]))
                if is_dynamic or (self._graph.resolutions[site].value and not targets):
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
