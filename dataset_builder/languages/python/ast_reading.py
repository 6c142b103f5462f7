"""What Python's `ast` sees in a file of a prompt."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from typing import NamedTuple

from dataset_builder.languages.python.syntax import parse_ast

Def = ast.FunctionDef | ast.AsyncFunctionDef
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


class ParsedFunction(NamedTuple):
    name: str
    qualname: str
    nested: bool
    overload: bool
    squeezed: str  # its source from `def` on, without white space
    has_docstring: bool


def squeeze(text: str) -> str:
    return "".join(text.split())


def definitions(node: ast.AST, prefix: str = "", nested: bool = False) -> Iterator[tuple[str, bool, Def]]:
    """Yield every function in source order: its qualified name, whether a function holds it, and its node."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Def):
            yield prefix + child.name, nested, child
            yield from definitions(child, f"{prefix}{child.name}.", True)
        elif isinstance(child, ast.ClassDef):
            yield from definitions(child, f"{prefix}{child.name}.", nested)
        elif not isinstance(child, ast.expr):
            yield from definitions(child, prefix, nested)


@functools.lru_cache(maxsize=1024)
def functions_of(text: str) -> list[ParsedFunction] | None:
    """Return None if the text does not parse."""
    tree = parse_ast(text)
    lines = text.split("\n")
    if tree is None:
        return None
    return [
        ParsedFunction(
            name=node.name,
            qualname=qualname,
            nested=nested,
            overload=any(ast.unparse(decorator).rpartition(".")[2] == "overload" for decorator in node.decorator_list),
            squeezed=squeeze("".join(lines[node.lineno - 1 : node.end_lineno])),
            has_docstring=ast.get_docstring(node) is not None,
        )
        for qualname, nested, node in definitions(tree)
    ]


def own_nodes(function: Def) -> Iterator[ast.AST]:
    """Yield the nodes of a function's body, less those of the scopes inside it."""
    stack: list[ast.AST] = list(function.body)
    while stack:
        node = stack.pop()
        yield node
        if not isinstance(node, _SCOPES):
            stack += ast.iter_child_nodes(node)
        elif isinstance(node, Def):  # These run where the inner function is defined.
            stack += [*node.decorator_list, *node.args.defaults, *filter(None, node.args.kw_defaults)]


def called_names(nodes: Iterator[ast.AST]) -> set[str]:
    targets = (node.func for node in nodes if isinstance(node, ast.Call))
    return {t.id if isinstance(t, ast.Name) else t.attr for t in targets if isinstance(t, (ast.Name, ast.Attribute))}


def binding_lines(function: Def, variable: str) -> list[int]:
    return sorted(
        node.lineno
        for node in own_nodes(function)
        if (isinstance(node, ast.Name) and node.id == variable and isinstance(node.ctx, ast.Store))
        or (isinstance(node, ast.ExceptHandler) and node.name == variable)
    )
