"""Parsing with tree-sitter, and the helpers that walk its trees."""

from __future__ import annotations

import ast
import functools
import warnings
from collections.abc import Container, Iterator

import tree_sitter_python
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser


@functools.cache
def _parser(grammar: str) -> Parser:
    grammars = {
        "python": tree_sitter_python.language,
        "typescript": tree_sitter_typescript.language_typescript,
        "tsx": tree_sitter_typescript.language_tsx,
    }
    return Parser(Language(grammars[grammar]()))


def parse(path: str, data: bytes) -> Node:
    grammar = "python" if path.endswith(".py") else "typescript" if path.endswith("ts") else "tsx"
    return _parser(grammar).parse(data).root_node


def parse_ast(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # invalid escapes in other people's strings
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def text_of(node: Node | None) -> str:
    return node.text.decode() if node is not None and node.text else ""


def walk(node: Node, stop: Container[str] = ()) -> Iterator[Node]:
    """The named nodes below `node`, in source order. Those of a `stop` type are given but not entered."""
    stack = node.named_children[::-1]
    while stack:
        current = stack.pop()
        yield current
        if current.type not in stop:
            stack += current.named_children[::-1]


def statements(block: Node) -> list[Node]:
    return [child for child in block.named_children if child.type != "comment"]


def is_field(node: Node, name: str) -> bool:
    return node.parent is not None and node.parent.child_by_field_name(name) == node


def line_start(data: bytes, offset: int) -> int:
    return data.rfind(b"\n", 0, offset) + 1


def line_end(data: bytes, offset: int) -> int:
    end = data.find(b"\n", offset)
    return len(data) if end < 0 else end


def code_end(node: Node) -> int:
    """Where a node's code ends. The grammar counts trailing comments into the block before them."""
    while children := [child for child in node.children if child.type != "comment"]:
        if node.type == "string":
            break
        node = children[-1]
    return node.end_byte
