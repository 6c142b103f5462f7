"""Notes a file's imports, and the names under which it exports."""

from __future__ import annotations

from tree_sitter import Node

from dataset_builder.analysis.outline import DEFAULT_EXPORT, Import, Outline
from dataset_builder.analysis.syntax import text_of, walk


def note_import(statement: Node, outline: Outline) -> None:
    strings = [node for node in walk(statement, ("import_specifier", "import_attribute")) if node.type == "string"]
    module = text_of(strings[0])[1:-1] if strings else ""
    for node in walk(statement, ("import_specifier", "import_attribute")):
        if node.type == "import_specifier":
            name, local = node.named_children[0], node.named_children[-1]
            outline.imports[text_of(local)] = Import(module, text_of(name), name.start_byte)
        elif node.type == "identifier":
            is_default = node.parent is not None and node.parent.type == "import_clause"
            outline.imports[text_of(node)] = Import(module, DEFAULT_EXPORT if is_default else "", node.start_byte)


def note_require(declarator: Node, outline: Outline) -> None:
    """Note `const a = require("m")` and `const { a: b } = await import("m")`."""
    target = declarator.child_by_field_name("name")
    value = declarator.child_by_field_name("value")
    if value is not None and value.type == "await_expression":
        value = value.named_children[0]
    if target is None or value is None or value.type != "call_expression":
        return
    if text_of(value.child_by_field_name("function")) not in ("require", "import"):
        return
    module = text_of(value.child_by_field_name("arguments")).strip("()\"'` \n")
    if target.type == "identifier":
        outline.imports[text_of(target)] = Import(module, "", target.start_byte)
    for item in target.named_children:
        if item.type == "shorthand_property_identifier_pattern":
            outline.imports[text_of(item)] = Import(module, text_of(item), item.start_byte)
        elif item.type == "pair_pattern":
            name, local = item.named_children[0], item.named_children[-1]
            outline.imports[text_of(local)] = Import(module, text_of(name), name.start_byte)


def note_export(statement: Node, outline: Outline) -> None:
    for child in statement.named_children:
        if child.type == "export_clause":
            for specifier in child.named_children:
                if alias := specifier.child_by_field_name("alias"):
                    outline.exported_as.append((text_of(alias), text_of(specifier.child_by_field_name("name"))))
    if any(child.type == "default" for child in statement.children):
        value = statement.child_by_field_name("declaration") or statement.child_by_field_name("value")
        name = value if value is None or value.type == "identifier" else value.child_by_field_name("name")
        if name is not None:
            outline.exported_as.append((DEFAULT_EXPORT, text_of(name)))
