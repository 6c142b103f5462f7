"""Python's syntax, for CodeLadder."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from dataset_builder.analysis.language import (
    Argument,
    CodeTree,
    Container,
    DeclaredParameter,
    ImportStatement,
    LadderSyntax,
    Lines,
)
from dataset_builder.analysis.outline import text_of, walk
from dataset_builder.languages.python.outline import IMPORTS, imported_names, parse_ast, python_outline
from dataset_builder.languages.python.units import description_span, docstring_edits
from lm_eval_longcode.core.splice import Edit

_DEFINITIONS = ("function_definition", "class_definition")
_SPLATS = ("list_splat_pattern", "dictionary_splat_pattern")
# The standard library calls these on any object that has them.
_PROTOCOL_METHODS = """
read readable readinto readline readlines write writable writelines flush close aclose seek seekable tell truncate
fileno isatty keys items values send throw asend athrow find_spec create_module exec_module invalidate_caches
"""


class PythonLadder(LadderSyntax):
    string_contents = frozenset({"string_content"})
    imports = frozenset(IMPORTS)
    empty_body = "..."
    self_names = frozenset({"self", "cls", "super"})
    bindings = {  # noqa: RUF012
        "assignment": "left",
        "augmented_assignment": "left",
        "named_expression": "name",
        "for_statement": "left",
        "for_in_clause": "left",
        "as_pattern": "alias",
        "function_definition": "name",
        "class_definition": "name",
        "default_parameter": "name",
        "typed_default_parameter": "name",
        "typed_parameter": None,
        "parameters": None,
        "lambda_parameters": None,
    }
    member_accesses = frozenset({"attribute"})
    opaque = frozenset({"argument_list", "block", "parameters", "lambda"})
    near_bare = frozenset({"parenthesized_expression"})
    own_module = re.compile(r"\.")
    hooks = re.compile("|".join([r"_\w+_", r"pytest_\w+", *_PROTOCOL_METHODS.split()]))
    export_lists = frozenset({"__all__"})

    def removals(self, path: str, data: bytes, root: Node) -> list[Edit]:
        return docstring_edits(data, root)

    def kept_names(self, tree: CodeTree) -> set[str]:
        """A function whose name has a capital stands in for a class. `pluggy` calls a `hookimpl` by its name."""
        return {f.name for f in tree.functions if f.name[:1].isupper() or "hookimpl" in f.decorators}

    def imported_names(self, tree: CodeTree) -> Iterator[tuple[str, str]]:
        for outline in tree.outlines.values():
            for dotted in outline.modules:
                module, dot, name = dotted.rpartition(".")
                yield module + dot, name

    def descriptions(self, path: str, data: bytes) -> dict[str, Lines]:
        return {f.qualname: [description_span(f, data)] for f in python_outline(path, data).functions if f.doc}

    def container(self, node: Node) -> Container | None:
        definition = node.child_by_field_name("definition") or node
        if definition.type != "class_definition":
            return None
        return Container(text_of(definition.child_by_field_name("name")), definition.named_children[-1])

    def import_statement(self, node: Node) -> ImportStatement | None:
        """An `if` or a `try` that imports, and defines no function or class, counts as one too."""
        inside = list(walk(node, _DEFINITIONS)) if node.type in ("if_statement", "try_statement") else []
        statements = [statement for statement in (node, *inside) if statement.type in IMPORTS]
        if not statements or any(child.type in _DEFINITIONS for child in inside):
            return None
        has_wildcard = any(statement.named_children[-1].type == "wildcard_import" for statement in statements)
        names = [name for statement in statements for name, _ in imported_names(statement)]
        return ImportStatement("wildcard" if has_wildcard else "import", names)

    def parameters(self, function: Node) -> list[DeclaredParameter]:
        found: list[DeclaredParameter] = []
        nodes = function.child_by_field_name("parameters")
        for node in nodes.named_children if nodes else ():
            if node.type == "positional_separator":
                continue
            target = node.named_children[0] if node.type.endswith("_parameter") else node
            if target.type in _SPLATS or target.type == "keyword_separator":
                found.append(DeclaredParameter(None, is_variadic=True))
            else:
                name = text_of(target)
                found.append(DeclaredParameter(name, is_receiver=not found and name in self.self_names))
        return found

    def arguments(self, argument_list: Node) -> list[Argument]:
        if argument_list.type != "argument_list":  # a lone generator expression
            return [Argument(argument_list)]
        found = []
        for node in argument_list.named_children:
            if node.type == "keyword_argument":
                found.append(Argument(node.named_children[-1], keyword=text_of(node.named_children[0])))
            else:
                found.append(Argument(node, is_spread=node.type == "list_splat"))
        return found

    def binds_receiver(self, call: Node, receiver: DeclaredParameter) -> bool:
        """`Base.method(self, x)` does not."""
        callee = call.named_children[0]
        if callee.type != "attribute":
            return False
        holder = callee.named_children[0]
        is_class = holder.type != "call" and text_of(holder).rpartition(".")[2].lstrip("_")[:1].isupper()
        is_constant = text_of(holder).isupper()
        return receiver.name == "cls" or not is_class or is_constant

    def is_valid(self, path: str, text: str, root: Node) -> bool:
        return not root.has_error and parse_ast(text) is not None
