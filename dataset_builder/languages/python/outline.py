"""Parses a Python file, and reads its functions, classes and call sites."""

import ast
import platform
import re
import warnings
from collections.abc import Iterator
from itertools import pairwise

from tree_sitter import Node

from dataset_builder.analysis.outline import (
    Class,
    Import,
    Outline,
    Role,
    Scope,
    Target,
    Visits,
    is_field,
    line_end,
    line_start,
    parser_of,
    statements,
    text_of,
    walk,
)


def parse(path: str, data: bytes) -> Node:
    return parser_of("tree_sitter_python").parse(data).root_node


def _read(text: str) -> ast.Module | Exception:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # invalid escapes in other people's strings
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return error


def parse_ast(text: str) -> ast.Module | None:
    return tree if isinstance(tree := _read(text), ast.Module) else None


def syntax_error(text: str) -> str | None:
    """Return why the running interpreter cannot parse a text, or None if it can."""
    error = _read(text)
    if isinstance(error, SyntaxError):
        return f"line {error.lineno}: {error.msg}, by Python {platform.python_version()}"
    return repr(error) if isinstance(error, Exception) else None


IMPORTS = ("import_statement", "import_from_statement")
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_PROPERTIES = ("setter", "getter", "deleter")
# The first child of these declares a name, and uses none.
_DECLARING = ("keyword_argument", "default_parameter", "typed_default_parameter")

_TARGET_GROUPS = ("pattern_list", "tuple_pattern", "list_pattern", "as_pattern_target")
_DATA = re.compile(
    r"none|true|false|integer|float|\w*string|list|set|dictionary|\w+_comprehension|(comparison|not)_operator"
)
# These make an attribute of each keyword, or of the string that they are given.
_SETS_ATTRIBUTES = re.compile(r"(setattr|__setattr__|Namespace|__dict__|vars\(\w+\))(\.update|\.setdefault)?$")


def is_bare_string(node: Node) -> bool:
    if node.type != "expression_statement" or node.named_child_count != 1:
        return False
    value = node.named_children[0]
    parts = value.named_children if value.type == "concatenated_string" else [value]
    return all(part.type == "string" and set(text_of(part.children[0])).isdisjoint("fFbB") for part in parts)


def imported_names(node: Node) -> list[tuple[str, Node]]:
    """Return the local names that an import statement binds, each with its item."""
    items = node.children_by_field_name("name")
    return [(text_of(item.child_by_field_name("alias") or item).partition(".")[0], item) for item in items]


def python_outline(path: str, data: bytes) -> Outline:
    return Scope(path, data, Outline()).read(parse(path, data), _visit)


def _visit(node: Node, scope: Scope) -> Visits:
    kind = node.type
    children = node.named_children
    for name, target, value in _assigned(node, scope):
        if value is None or not _DATA.fullmatch(value.type):
            scope.note_assignment(name, target, value)
    if kind in ("identifier", "attribute"):
        children = scope.note_use(node)
    elif kind == "function_definition":
        inner = _enter_function(node, scope)
        return [(child, inner if child.type == "block" else scope) for child in children[1:]]
    elif kind == "class_definition":
        return [(children[-1], scope.enter_class(_class(node)))]
    elif kind == "lambda":
        return [(children[-1], scope._replace(in_lambda=True))]
    elif kind in IMPORTS:
        _note_import(node, scope.outline)
        return []
    elif kind == "call":
        children = scope.note_use(children[0], is_call=True) + children[1:]
    elif kind == "string_content" and text_of(node).isidentifier():
        scope.outline.strings.add(text_of(node))
    elif kind == "type" or (kind.endswith("assignment") and text_of(node.child_by_field_name("left")) == "__all__"):
        return []
    elif kind in _DECLARING:
        children = children[1:]
    elif kind == "parameters":
        children = [child for child in children if child.type in _DECLARING]
    return [(child, scope) for child in children]


def _assigned(node: Node, scope: Scope) -> Iterator[tuple[Node, Target, Node | None]]:
    """Yield the name, the target and the value of each attribute that one node assigns."""
    if node.type in ("assignment", "for_statement", "as_pattern"):
        value = node.child_by_field_name("right")
        while value is not None and value.type == "assignment":
            value = value.child_by_field_name("right")
        places = [node.child_by_field_name("left") or node.named_children[-1]]
        if node.type != "assignment" or places[0].type in _TARGET_GROUPS:
            value = node  # Which part of it an attribute gets is unknown.
        for place in places:  # The list grows while it is read.
            if place.type in _TARGET_GROUPS:
                places += place.named_children
            elif place.type == "attribute":
                yield place.named_children[-1], scope.target_of(place.named_children[0]), value
            elif place.type == "identifier" and scope.owner:
                yield place, scope.owner, value
            elif place.type == "subscript" and _SETS_ATTRIBUTES.search(text_of(place.named_children[0])):
                yield place.named_children[-1], "object", value
    elif node.type == "call" and _SETS_ATTRIBUTES.search(text_of(node.named_children[0])):
        named = (inner.named_children for inner in walk(node) if inner.type in ("pair", "keyword_argument"))
        for key, *_, value in (*pairwise(statements(node.named_children[-1])), *named):
            if key.type == "string" or is_field(key, "name"):
                yield key, "object", value


def _note_import(node: Node, outline: Outline) -> None:
    source = text_of(node.child_by_field_name("module_name"))
    prefix = f"{source}." if source.strip(".") else source
    for local, item in imported_names(node):
        name = item.child_by_field_name("name") or item
        module, member = (source, text_of(name)) if source else (text_of(name), "")
        outline.imports[local] = Import(module, member, name.start_byte)
        outline.modules.append(prefix + text_of(name))
    if node.named_children[-1].type == "wildcard_import":
        outline.modules.append(f"{prefix}*")


def _class(node: Node) -> Class:
    name, *_, block = node.named_children
    arguments = statements(node.child_by_field_name("superclasses"))
    bases = [_last_name(base) for base in arguments if base.type != "keyword_argument"]
    return Class(text_of(name), name.start_byte, bases, _docstring(block)[0])


def _last_name(node: Node) -> str:
    """Return `c` of `a.b.c`, `a.b.c(...)` and `a.b.c[...]`."""
    while node.type in ("call", "subscript", "decorator"):
        node = node.named_children[0]
    return text_of(node).rpartition(".")[2]


def _docstring(block: Node) -> tuple[tuple[int, int] | None, int]:
    body = statements(block)
    if body and is_bare_string(body[0]) and (string := body[0].named_children[0]).type == "string":
        return (string.children[0].end_byte, string.children[-1].start_byte), string.end_byte
    return None, 0


def _role(name: str, decorators: list[str]) -> Role:
    if name in _CONSTRUCTORS:
        return "constructor"
    if any(decorator in _PROPERTIES or decorator.endswith("property") for decorator in decorators):
        return "property"
    return "special" if name.startswith("__") and name.endswith("__") else "plain"


def _is_stub(block: Node) -> bool:
    body = [text_of(statement) for statement in statements(block) if not is_bare_string(statement)]
    return len(body) <= 1 and all(line in ("pass", "...") or line.startswith("raise NotImplemented") for line in body)


def _count_statements(block: Node) -> int:
    nodes = walk(block, ("expression_statement",))
    return sum(node.type.endswith("_statement") and not is_bare_string(node) for node in nodes)


def _code_end(node: Node) -> int:
    """Return where a node's code ends. The grammar counts trailing comments into the block before them."""
    while node.type != "string" and (children := [child for child in node.children if child.type != "comment"]):
        node = children[-1]
    return node.end_byte


def _enter_function(node: Node, scope: Scope) -> Scope:
    name, *_, block = node.named_children
    whole = node.parent if node.parent and node.parent.type == "decorated_definition" else node
    decorators = [_last_name(child) for child in whole.named_children if child.type == "decorator"]
    colon = next(child for child in node.children if child.type == ":")
    doc, doc_end = _docstring(block)
    return scope.enter_function(
        name,
        node,
        end=line_end(scope.data, _code_end(node)),
        role=_role(text_of(name), decorators),
        stub=_is_stub(block),
        overload="overload" in decorators,
        decorators=decorators,
        decorated_start=line_start(scope.data, whole.start_byte),
        signature=(name.end_byte, colon.start_byte),
        misread=node.has_error,
        doc=doc,
        doc_end=doc_end,
        size=_count_statements(block),
    )
