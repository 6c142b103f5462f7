"""Parses Rust, and reads its attributes and types."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node, Parser

from dataset_builder.analysis.outline import text_of
from lm_eval_longcode.core.grammars import load_grammar

COMMENTS = ("line_comment", "block_comment")
ATTRIBUTES = ("attribute_item", "inner_attribute_item")
# What the grammar is too old for: async closures, `unsafe extern`, `&raw const`, `+ use<..>` and `expr_2021`.
_NEWER_SYNTAX = re.compile(
    rb"\basync(?=\s+(?:move\s*)?\|)|\bunsafe(?=\s+extern\s*(?:\"\w+\"\s*)?\{)|(?<=&)raw\s+(?:const|mut)\b"
    rb"|\+\s*use<[^<>]*>|(?<=:expr)_2021"
)
_TEST_ATTRIBUTE = re.compile(r"(\w+::)*(test|bench|rstest)(\(.*)?|cfg\((test|all\(([^()]*,)?test[,)].*)\)")
_HOLD_THEIR_ATTRIBUTES = ("field_initializer", "shorthand_field_initializer", "match_arm")
_TYPE_WRAPPERS = ("generic_type", "generic_type_with_turbofish", "reference_type", "pointer_type", "bracketed_type")


class UsedName(NamedTuple):
    local: str  # `*` for a glob
    path: tuple[str, ...]
    at: int  # offset of the path's last part


@functools.cache
def _parser() -> Parser:
    import tree_sitter_rust  # of the `builder` extra, which `export` and `push` do not need

    return Parser(load_grammar(tree_sitter_rust.language()))


def parse(path: str, data: bytes) -> Node:
    """Parse a file. Syntax that the grammar lacks is read as spaces, which changes no call and no offset."""
    root = _parser().parse(data).root_node
    if root.has_error:
        return _parser().parse(_NEWER_SYNTAX.sub(lambda match: blank(match[0]), data)).root_node
    return root


def blank(data: bytes) -> bytes:
    """Return spaces of the same size, with the line ends kept."""
    return re.sub(rb"[^\r\n]", b" ", data)


def children(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type not in COMMENTS]


def attributed(node: Node) -> Iterator[tuple[Node, list[Node]]]:
    """Yield each child of a node, with its attributes."""
    attributes: list[Node] = []
    for child in children(node):
        if child.type == "attribute_item":
            attributes.append(child)
        else:
            if child.type in _HOLD_THEIR_ATTRIBUTES:
                attributes += [inner for inner in child.named_children if inner.type == "attribute_item"]
            yield child, attributes
            attributes = []


def attributes_of(item: Node) -> list[Node]:
    """Return the attributes that stand before an item, in order."""
    found = []
    before = item.prev_named_sibling
    while before is not None and before.type in ("attribute_item", *COMMENTS):
        if before.type == "attribute_item":
            found.append(before)
        before = before.prev_named_sibling
    return found[::-1]


def attribute_text(attribute: Node) -> str:
    """Return what stands inside `#[...]`, without white space."""
    return "".join(text_of(attribute).split()).partition("[")[2][:-1]


def is_cfg(attribute: Node) -> bool:
    return attribute_text(attribute).startswith("cfg(")


def is_test(item: Node, attributes: list[Node]) -> bool:
    """Whether an item, or a whole file, is compiled for tests alone."""
    body = item if item.type == "source_file" else item.child_by_field_name("body")
    if body is not None and item.type in ("source_file", "mod_item"):
        attributes = attributes + [child for child in body.named_children if child.type == "inner_attribute_item"]
    return any(_TEST_ATTRIBUTE.fullmatch(attribute_text(attribute)) for attribute in attributes)


def test_ranges(root: Node) -> list[tuple[int, int]]:
    """Return the byte range of each item, statement or field that is for tests alone, with its attributes."""
    ranges = []
    stack = [root]
    while stack:
        for child, attributes in attributed(stack.pop()):
            if (attributes or child.type == "mod_item") and is_test(child, attributes):
                after = child.next_sibling
                end = after.end_byte if after is not None and after.type == "," else child.end_byte
                ranges.append(([*attributes, child][0].start_byte, end))
            elif child.type != "token_tree" and child.named_child_count and b"test" in (child.text or b""):
                stack.append(child)
    return sorted(ranges)


def type_name(node: Node | None) -> str:
    """Return `Vec` of `&'a std::vec::Vec<T>`. A tuple, a slice or the like has no name."""
    if node is None:
        return ""
    if node.type in _TYPE_WRAPPERS:
        return type_name(node.child_by_field_name("type") or children(node)[0])
    if node.type == "dynamic_type":
        return type_name(node.child_by_field_name("trait"))
    if node.type in ("scoped_type_identifier", "scoped_identifier"):
        return text_of(node.child_by_field_name("name"))
    is_name = node.type in ("type_identifier", "identifier", "primitive_type", "self", "super", "crate")
    return text_of(node) if is_name else ""


def used_names(node: Node, prefix: tuple[str, ...] = ()) -> Iterator[UsedName]:
    """Yield each name that the argument of a `use` brings."""
    if node.type == "use_list":
        for child in children(node):
            yield from used_names(child, prefix)
    elif node.type == "scoped_use_list":
        yield from used_names(children(node)[-1], prefix + _path_parts(node.child_by_field_name("path")))
    else:
        original = node.children[0] if node.type == "use_as_clause" else node
        path = prefix + _path_parts(original)
        if len(path) > 1 and path[-1] == "self":
            path = path[:-1]
        if path:
            last = original.child_by_field_name("name") or original
            yield UsedName(text_of(node.child_by_field_name("alias")) or path[-1], path, last.start_byte)


def _path_parts(node: Node | None) -> tuple[str, ...]:
    return tuple(part.strip() for part in text_of(node).split("::") if part.strip())


def defines_function(macro: Node) -> bool:
    """Whether a macro's rules or arguments hold a function, which no outline will list."""
    return bool(re.search(r"\bfn\s+[\w$\[]", text_of(macro)))
