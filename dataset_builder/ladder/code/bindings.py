"""The names that a piece of code binds, each with the names that tell its type."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from dataset_builder.analysis.ladder_syntax import LadderSyntax
from dataset_builder.analysis.syntax import text_of, walk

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
