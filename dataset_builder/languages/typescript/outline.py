"""The functions, classes, imports and call sites of a TypeScript or JavaScript file."""

from __future__ import annotations

import functools
import re

from tree_sitter import Node, Parser

from dataset_builder.analysis.outline import (
    DEFAULT_EXPORT,
    Class,
    Function,
    Import,
    Outline,
    Role,
    Scope,
    Target,
    is_field,
    line_start,
    read_outline,
    statements,
    text_of,
    walk,
)
from lm_eval_longcode.core.grammars import load_grammar


@functools.cache
def _parser(with_jsx: bool) -> Parser:
    import tree_sitter_typescript  # of the `builder` extra, which `export` and `push` do not need

    grammar = tree_sitter_typescript.language_tsx if with_jsx else tree_sitter_typescript.language_typescript
    return Parser(load_grammar(grammar()))


def parse(path: str, data: bytes) -> Node:
    return _parser(not path.endswith((".ts", ".mts", ".cts"))).parse(data).root_node


_EXPRESSIONS = ("arrow_function", "function_expression", "generator_function")
_OVERLOADS = ("function_signature", "method_signature")
_SIGNATURES = (*_OVERLOADS, "abstract_method_signature")
_JSX_TAGS = ("jsx_opening_element", "jsx_self_closing_element")
_DECLARATIONS = ("function_declaration", "generator_function_declaration", "method_definition", *_SIGNATURES)
_CLASSES = ("class_declaration", "abstract_class_declaration", "class")
_WRAPPERS = ("parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression")
# Where a function expression takes its name from: its parent's type, and that parent's field.
_NAMED_BY = {
    "variable_declarator": "name",
    "public_field_definition": "name",
    "pair": "key",
    "assignment_expression": "left",
}
_TYPES = ("type_annotation", "type_arguments", "type_parameters", "type_alias_declaration", "type_query")
_NO_VALUES = (*_TYPES, "interface_declaration", "ambient_declaration", "export_clause", "comment")
_IDENTIFIER = re.compile(r"#?[\w$]+")

_DATA = (
    "null",
    "undefined",
    "true",
    "false",
    "number",
    "string",
    "template_string",
    "regex",
    "array",
    "object",
    "unary_expression",
)


def script_outline(path: str, data: bytes) -> Outline:
    return read_outline(path, data, parse(path, data), _visit, Outline)


def _visit(node: Node, scope: Scope, outline: Outline, path: str, data: bytes) -> list[tuple[Node, Scope]]:
    """Note what one node says, and return the children to visit."""
    kind = node.type
    children = statements(node)
    if kind in _NO_VALUES:
        return []
    _note_assignment(node, scope, outline)
    if kind in ("identifier", "shorthand_property_identifier"):
        if not _is_declared_here(node):
            outline.sites.append(scope.site(text_of(node), node.start_byte))
    elif kind in _DECLARATIONS or kind in _EXPRESSIONS:
        function = _function(node, scope, path, data)
        if function is None:
            scope = scope._replace(owner=None, in_lambda=True)
        else:
            outline.functions.append(function)
            scope = Scope(function, prefix=f"{function.qualname}.")
    elif kind in _CLASSES:
        found = _class(node, scope)
        outline.classes.append(found)
        return [(children[-1], Scope(scope.holder, found, f"{found.qualname}."))]
    elif kind == "import_statement":
        note_import(node, outline)
        return []
    elif kind == "export_statement":
        note_export(node, outline)
    elif kind == "variable_declarator":
        note_require(node, outline)
    elif kind in ("call_expression", "new_expression"):
        children = _note_use(_unwrapped(children[0]), scope, outline, is_call=True) + children[1:]
    elif kind == "member_expression":
        is_store = node.parent is not None and node.parent.type == "assignment_expression" and is_field(node, "left")
        children = children[:1] if is_store else _note_use(node, scope, outline, is_call=False)
    elif kind == "string_fragment" and _IDENTIFIER.fullmatch(text_of(node)):
        outline.strings.add(text_of(node))
    return [(child, scope) for child in children]


def _note_assignment(node: Node, scope: Scope, outline: Outline) -> None:
    target: Target
    value = node.child_by_field_name("right") or node.child_by_field_name("value")
    place = _unwrapped(node.children[0]) if node.type.endswith("assignment_expression") else None
    if place is not None and place.type in ("member_expression", "subscript_expression"):
        name, target = place.named_children[-1], scope.target_of(_unwrapped(place.named_children[0]), outline)
        if name.type == "identifier":  # `a[b]`
            return
    elif node.type == "pair":
        name, target = node.children[0], "literal"
    elif node.type == "public_field_definition" and scope.owner:
        name, target = node.child_by_field_name("name") or node, scope.owner
    elif node.type.endswith("_parameter") and node.children[0].type in ("accessibility_modifier", "readonly"):
        owner = scope.holder.owner if scope.holder else None
        name, target, value = node.child_by_field_name("pattern") or node, owner or "object", None
    else:
        return
    value = value and _unwrapped(value)
    # A function expression is a function of the attribute's name, and is found as its namesake.
    if value is None or not (value.type in _DATA or (value.type in _EXPRESSIONS and _naming(value)[0] == name)):
        outline.assignments.append(scope.assignment(text_of(name).strip("\"'"), target, value))


def _is_declared_here(name: Node) -> bool:
    if name.parent is not None and name.parent.type in _JSX_TAGS:
        return not text_of(name)[:1].isupper()  # `<Card />` uses a function, and `<div />` does not.
    return any(is_field(name, field) for field in ("name", "pattern", "parameter"))


def _note_use(target: Node, scope: Scope, outline: Outline, is_call: bool) -> list[Node]:
    """Note an expression that is called, or a member that is read. Return the parts that are left to visit."""
    if target.type in _EXPRESSIONS:
        return [target]
    if target.type != "member_expression":
        is_named = target.type.endswith("identifier") or target.type in ("super", "import")
        outline.sites.append(scope.site(text_of(target) if is_named else "", target.start_byte, is_call))
        return [] if is_named else [target]
    outline.sites.append(scope.attribute_site(target, is_call))
    return target.named_children[:1]


def _class(node: Node, scope: Scope) -> Class:
    name_node = node.child_by_field_name("name")
    name = text_of(name_node) or "class"
    heritage = " ".join(text_of(child) for child in node.named_children if child.type == "class_heritage")
    bases = [word for word in _IDENTIFIER.findall(heritage) if word not in ("extends", "implements")]
    return Class(name, (name_node or node).start_byte, bases, qualname=scope.prefix + name)


def _unwrapped(node: Node) -> Node:
    # The grammar reads `await f<T>(x)` as a call of `await f`.
    while node.type in (*_WRAPPERS, "await_expression", "instantiation_expression") and statements(node):
        node = statements(node)[0]
    return node


def _naming(node: Node) -> tuple[Node | None, Node]:
    """Return a function's name, and the declaration that gives it."""
    whole = node
    if node.type in _EXPRESSIONS:
        while whole.parent is not None and whole.parent.type in _WRAPPERS:
            whole = whole.parent
        if whole.parent is not None and whole.parent.type in _NAMED_BY:
            name = whole.parent.child_by_field_name(_NAMED_BY[whole.parent.type])
            if name is not None and name.type == "member_expression":
                name = name.named_children[-1]
            elif name is not None and "[Symbol." in text_of(name):
                return name.named_children[-1], whole.parent
            if name is not None and name.type.endswith("identifier"):
                return name, whole.parent
    return node.child_by_field_name("name"), node


def _role(name: str, node: Node, declaration: Node) -> Role:
    if name == "constructor":
        return "constructor"
    if any(child.type in ("get", "set") for child in node.children):
        return "property"
    if not _IDENTIFIER.fullmatch(name):
        return "special"
    in_object = declaration.parent is not None and declaration.parent.type == "object"
    return "member" if in_object or declaration.type == "assignment_expression" else "plain"


def _function(node: Node, scope: Scope, path: str, data: bytes) -> Function | None:
    """Return None for an anonymous function, whose calls count for the function around it."""
    name_node, declaration = _naming(node)
    if name_node is None:
        return None
    name = text_of(name_node)
    in_class = declaration.parent is not None and declaration.parent.type == "class_body"
    return Function(
        path=path,
        name=name,
        qualname=scope.prefix + name,
        at=name_node.start_byte,
        start=line_start(data, declaration.start_byte),
        end=declaration.end_byte,
        parent=scope.holder,
        owner=scope.owner if in_class else None,
        role=_role(name, node, declaration),
        stub=node.type in _SIGNATURES,
        overload=node.type in _OVERLOADS,
        value_at=node.start_byte,
        misread=node.has_error,
    )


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
