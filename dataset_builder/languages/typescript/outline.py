"""The functions, classes, imports and call sites of a TypeScript or JavaScript file."""

import re

from tree_sitter import Node

from dataset_builder.analysis.outline import (
    DEFAULT_EXPORT,
    Class,
    Import,
    Outline,
    Role,
    Scope,
    Target,
    Visits,
    is_field,
    parser_of,
    statements,
    text_of,
    walk,
)


def parse(path: str, data: bytes) -> Node:
    grammar = "language_typescript" if path.endswith((".ts", ".mts", ".cts")) else "language_tsx"
    return parser_of("tree_sitter_typescript", grammar).parse(data).root_node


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
_DATA = re.compile(r"null|undefined|true|false|number|(template_)?string|regex|array|object|unary_expression")


def script_outline(path: str, data: bytes) -> Outline:
    return Scope(path, data, Outline()).read(parse(path, data), _visit)


def _visit(node: Node, scope: Scope) -> Visits:
    kind, outline = node.type, scope.outline
    children = statements(node)
    if kind in _NO_VALUES:
        return []
    _note_assignment(node, scope)
    if kind in ("identifier", "shorthand_property_identifier"):
        if not _is_declared_here(node):
            scope.note_use(node)
    elif kind in _DECLARATIONS or kind in _EXPRESSIONS:
        scope = _enter_function(node, scope)
    elif kind in _CLASSES:
        return [(children[-1], scope.enter_class(_class(node)))]
    elif kind == "import_statement":
        _note_import(node, outline)
        return []
    elif kind == "export_statement":
        _note_export(node, outline)
    elif kind == "variable_declarator":
        _note_require(node, outline)
    elif kind in ("call_expression", "new_expression"):
        callee = _unwrapped(children[0])
        children[:1] = [callee] if callee.type in _EXPRESSIONS else scope.note_use(callee, is_call=True)
    elif kind == "member_expression":
        is_store = node.parent is not None and node.parent.type == "assignment_expression" and is_field(node, "left")
        children = children[:1] if is_store else scope.note_use(node)
    elif kind == "string_fragment" and _IDENTIFIER.fullmatch(text_of(node)):
        outline.strings.add(text_of(node))
    return [(child, scope) for child in children]


def _note_assignment(node: Node, scope: Scope) -> None:
    target: Target
    value = node.child_by_field_name("right") or node.child_by_field_name("value")
    place = _unwrapped(node.children[0]) if node.type.endswith("assignment_expression") else None
    if place is not None and place.type in ("member_expression", "subscript_expression"):
        name, target = place.named_children[-1], scope.target_of(_unwrapped(place.named_children[0]))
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
    if value is None or not (_DATA.fullmatch(value.type) or (value.type in _EXPRESSIONS and _naming(value)[0] == name)):
        scope.note_assignment(name, target, value)


def _is_declared_here(name: Node) -> bool:
    if name.parent is not None and name.parent.type in _JSX_TAGS:
        return not text_of(name)[:1].isupper()  # `<Card />` uses a function, and `<div />` does not.
    return any(is_field(name, field) for field in ("name", "pattern", "parameter"))


def _class(node: Node) -> Class:
    name = node.child_by_field_name("name")
    heritage = " ".join(text_of(child) for child in node.named_children if child.type == "class_heritage")
    bases = [word for word in _IDENTIFIER.findall(heritage) if word not in ("extends", "implements")]
    return Class(text_of(name) or "class", (name or node).start_byte, bases)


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


def _enter_function(node: Node, scope: Scope) -> Scope:
    """The calls of an anonymous function count for the function around it."""
    name, declaration = _naming(node)
    if name is None:
        return scope._replace(owner=None)
    in_class = declaration.parent is not None and declaration.parent.type == "class_body"
    return scope.enter_function(
        name,
        declaration,
        owner=scope.owner if in_class else None,
        role=_role(text_of(name), node, declaration),
        stub=node.type in _SIGNATURES,
        overload=node.type in _OVERLOADS,
        value_at=node.start_byte,
        misread=node.has_error,
    )


def _note_import(statement: Node, outline: Outline) -> None:
    nodes = list(walk(statement, ("import_specifier", "import_attribute")))
    module = next((text_of(node)[1:-1] for node in nodes if node.type == "string"), "")
    for node in nodes:
        if node.type == "import_specifier":
            name, local = node.named_children[0], node.named_children[-1]
            outline.imports[text_of(local)] = Import(module, text_of(name), name.start_byte)
        elif node.type == "identifier":
            is_default = node.parent is not None and node.parent.type == "import_clause"
            outline.imports[text_of(node)] = Import(module, DEFAULT_EXPORT if is_default else "", node.start_byte)


def _note_require(declarator: Node, outline: Outline) -> None:
    """Note `const a = require("m")` and `const { a: b } = await import("m")`."""
    target = declarator.child_by_field_name("name")
    value = declarator.child_by_field_name("value")
    if value is not None and value.type == "await_expression":
        value = value.named_children[0]
    if target is None or value is None or text_of(value.child_by_field_name("function")) not in ("require", "import"):
        return
    module = text_of(value.child_by_field_name("arguments")).strip("()\"'` \n")
    if target.type == "identifier":
        outline.imports[text_of(target)] = Import(module, "", target.start_byte)
    for item in target.named_children:
        if item.type in ("shorthand_property_identifier_pattern", "pair_pattern"):
            name, local = item.child_by_field_name("key") or item, item.child_by_field_name("value") or item
            outline.imports[text_of(local)] = Import(module, text_of(name), name.start_byte)


def _note_export(statement: Node, outline: Outline) -> None:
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
