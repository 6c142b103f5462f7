"""Parses a Rust file, and reads its attributes, functions, types and call sites. Code for tests is passed over."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, cast

from tree_sitter import Node

from dataset_builder.analysis.outline import (
    Class,
    Function,
    Import,
    Outline,
    Role,
    Scope,
    Site,
    Visits,
    parser_of,
    statements,
    text_of,
)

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


def parse(path: str, data: bytes) -> Node:
    """Parse a file. Syntax that the grammar lacks is read as spaces, which changes no call and no offset."""
    parser = parser_of("tree_sitter_rust")
    root = parser.parse(data).root_node
    if root.has_error:
        return parser.parse(_NEWER_SYNTAX.sub(lambda match: blank(match[0]), data)).root_node
    return root


def blank(data: bytes) -> bytes:
    """Return spaces of the same size, with the line ends kept."""
    return re.sub(rb"[^\r\n]", b" ", data)


def attributed(node: Node) -> Iterator[tuple[Node, list[Node]]]:
    """Yield each child of a node, with its attributes."""
    attributes: list[Node] = []
    for child in statements(node):
        if child.type == "attribute_item":
            attributes.append(child)
        else:
            if child.type in _HOLD_THEIR_ATTRIBUTES:
                attributes += [inner for inner in child.named_children if inner.type == "attribute_item"]
            yield child, attributes
            attributes = []


def preamble(item: Node) -> list[Node]:
    """Return the attributes that stand before an item, and the comments among them, in order."""
    found = []
    before = item.prev_named_sibling
    while before is not None and before.type in ("attribute_item", *COMMENTS):
        found.append(before)
        before = before.prev_named_sibling
    return found[::-1]


def attributes_of(item: Node) -> list[Node]:
    return [node for node in preamble(item) if node.type == "attribute_item"]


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
            if is_test(child, attributes):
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
        return type_name(node.child_by_field_name("type") or statements(node)[0])
    if node.type == "dynamic_type":
        return type_name(node.child_by_field_name("trait"))
    if node.type in ("scoped_type_identifier", "scoped_identifier"):
        return text_of(node.child_by_field_name("name"))
    is_name = node.type in ("type_identifier", "identifier", "primitive_type", "self", "super", "crate")
    return text_of(node) if is_name else ""


def used_names(node: Node, prefix: tuple[str, ...] = ()) -> Iterator[UsedName]:
    """Yield each name that the argument of a `use` brings."""
    if node.type == "use_list":
        for child in statements(node):
            yield from used_names(child, prefix)
    elif node.type == "scoped_use_list":
        yield from used_names(statements(node)[-1], prefix + _path_parts(node.child_by_field_name("path")))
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


_EMPTY_BODY = re.compile(r"\{\s*((todo|unimplemented)!\([^;]*\);?\s*)?\}")
# The language calls the methods of these traits: for an operator, a loop, a format string or a dropped value.
_LANGUAGE_TRAITS = re.compile(
    r"(Add|Sub|Mul|Div|Rem|BitAnd|BitOr|BitXor|Shl|Shr)(Assign)?|Neg|Not|(Deref|Index)(Mut)?|Partial(Eq|Ord)|Ord|"
    r"Drop|Display|Debug|(Lower|Upper)Hex|(Into)?(Iterator|Future)|From"
)


@dataclass(eq=False)
class RustClass(Class):
    """A type, a trait, or one `impl` block, which has its type's name and its trait as a base."""

    trait: str = ""  # whose methods its functions are; empty for a type and for an inherent `impl`
    is_trait: bool = False
    is_impl: bool = False
    target_at: int | None = None  # of `type Target`, in an `impl Deref`


@dataclass(eq=False)
class RustFunction(Function):
    trait: str = ""
    has_self: bool = False
    parameter_count: int = 0  # with `self`
    is_conditional: bool = False  # a `#[cfg]` stands on it, or on something around it in its file

    @property
    def is_closure(self) -> bool:
        return self.value_at >= 0


def _impl(node: Node) -> RustClass:
    trait = type_name(node.child_by_field_name("trait"))
    name = type_name(node.child_by_field_name("type")) or trait or "impl"
    # It stands at the keyword, since its type's name is no definition.
    found = RustClass(name, node.start_byte, [trait] if trait else [], trait=trait, is_impl=True)
    for member in statements(node.children[-1]):
        if trait == "Deref" and member.type == "type_item":  # The type has its target's methods too.
            found.bases.append(type_name(member.child_by_field_name("type")))
            found.target_at = member.start_byte
    return found


def _enter_function(node: Node, scope: Scope) -> Scope:
    name = node.child_by_field_name("name") or node
    listed = [parameter for parameter, _ in attributed(node.child_by_field_name("parameters") or node)]
    has_self = bool(listed) and is_self(listed[0])
    body = node.child_by_field_name("body")
    trait = scope.owner.trait if isinstance(scope.owner, RustClass) else ""
    role: Role = "plain"
    if _LANGUAGE_TRAITS.fullmatch(trait):
        role = "special"
    elif scope.owner and not has_self:
        result = text_of(node.child_by_field_name("return_type"))
        if text_of(name) == "new" or re.search(rf"\b(Self|{scope.owner.name})\b(?!::)", result):
            role = "constructor"
    return scope.enter_function(
        name,
        node,
        RustFunction,
        role=role,
        stub=body is None or bool(_EMPTY_BODY.fullmatch(text_of(body))),
        misread=node.has_error,
        trait=trait,
        has_self=has_self,
        parameter_count=len(listed),
        is_conditional=is_conditional(node),
    )


def _enter_closure(node: Node, scope: Scope) -> Scope:
    """Whether the closure of `let name = || ...` is a function is a matter of view, so it is neutral."""
    whole = node.parent
    name = whole.child_by_field_name("pattern") if whole is not None and whole.type == "let_declaration" else None
    if whole is None or name is None or name.type != "identifier":
        return scope
    return scope.enter_function(
        name, whole, RustFunction, owner=None, role="special", value_at=node.start_byte, misread=node.has_error
    )


def is_conditional(node: Node | None) -> bool:
    while node is not None and not any(map(is_cfg, attributes_of(node))):
        node = node.parent
    return node is not None


def is_self(parameter: Node) -> bool:
    return parameter.type == "self_parameter" or text_of(parameter.child_by_field_name("pattern")) == "self"


Form = Literal["bare", "path", "method", "macro"]  # as in `f()`, `Type::f()`, `value.f()` and `f!()`
_KEYWORDS = {"in", "else", "move", "ref", "dyn"}  # among tokens, the grammar takes these for identifiers


@dataclass(eq=False)
class RustSite(Site):
    """The `receiver` of a path is its last but one part."""

    form: Form = "bare"
    argument_count: int | None = None  # unknown among a macro's tokens


def _expression_site(target: Node, call: Node | None, scope: Scope) -> RustSite:
    """Return the site of a name, a path or a method. `call` is None where it is only mentioned."""
    form: Form = "bare"
    name = target
    receiver = ""
    if target.type == "field_expression":
        form = "method"
        name = target.children[-1]
        receiver = text_of(target.children[0]) if target.children[0].type in ("identifier", "self") else ""
    elif target.type == "scoped_identifier":
        form = "path"
        name = target.children[-1]
        receiver = type_name(target.child_by_field_name("path"))
    word = text_of(name) if name.type in ("identifier", "field_identifier") else ""
    site = RustSite(word, name.start_byte, scope.holder, False, form != "bare", receiver=receiver, form=form)
    if call is not None and call.type == "macro_invocation":
        site.is_call = True
        site.form = "macro"
    elif call is not None and not _names_a_type(word):
        site.is_call = True
        site.argument_count = len(list(attributed(call.children[-1])))
    return site


def _token_sites(tree: Node, scope: Scope) -> Iterator[RustSite]:
    """Yield what looks like a call or a mention among the tokens of a macro's arguments or rules."""
    tokens = [child for child in tree.children if child.type not in COMMENTS]
    for n, token in enumerate(tokens):
        if token.type in ("token_tree", "token_repetition"):
            yield from _token_sites(token, scope)
            continue
        word = text_of(token)
        before = text_of(tokens[n - 1]) if n else ""
        is_name = token.type == "identifier" or word in ("default", "union")
        if not is_name or word in _KEYWORDS or before in ("fn", "'"):
            continue
        after = _after_turbofish(tokens, n + 1)
        form: Form = "method" if before == "." else "path" if before == "::" else "bare"
        if after[:1] == ["!"] and after[1:] in (["("], ["["], ["{"]):
            form = "macro"
        is_call = form == "macro" or (after[:1] == ["("] and not _names_a_type(word))
        if is_call or (form != "method" and after[:1] not in (["::"], [":"], ["="])):
            is_attribute = form in ("path", "method")
            has_receiver = is_attribute and n > 1 and tokens[n - 2].type in ("identifier", "self")
            receiver = text_of(tokens[n - 2]) if has_receiver else ""
            yield RustSite(word, token.start_byte, scope.holder, is_call, is_attribute, receiver=receiver, form=form)


def _names_a_type(word: str) -> bool:
    """`Some(x)` makes a value. It counts as a mention, which is neutral should a function have such a name."""
    return word[:1].isupper()


def _after_turbofish(tokens: Sequence[Node], start: int) -> list[str]:
    """Return the two tokens that follow a name and its `::<..>`. A group is given by its opening bracket."""

    def spelling(token: Node) -> str:
        return text_of(token.children[0] if token.type == "token_tree" else token)

    if [spelling(token) for token in tokens[start : start + 2]] == ["::", "<"]:
        depth = 0
        for n in range(start + 1, len(tokens)):
            depth += {"<": 1, "<<": 2, ">": -1, ">>": -2}.get(spelling(tokens[n]), 0)
            if depth <= 0:
                start = n + 1
                break
    return [spelling(token) for token in tokens[start : start + 2]]


FUNCTIONS = ("function_item", "function_signature_item")
TYPES = ("struct_item", "enum_item", "union_item", "type_item")
MACROS = ("macro_definition", "macro_invocation")
_NO_VALUES = (*TYPES, "inner_attribute_item", "parameters", "closure_parameters", "type_arguments", "lifetime", "label")


@dataclass
class RustOutline(Outline):
    macros: dict[str, list[RustSite]] = field(default_factory=dict)  # the sites in the rules of each macro
    uses: list[UsedName] = field(default_factory=list)
    conditional_imports: set[str] = field(default_factory=set)  # the names that a `use` under a `#[cfg]` brings


def rust_outline(path: str, data: bytes) -> Outline:
    return Scope(path, data, RustOutline()).read(parse(path, data), _visit)


def _visit(node: Node, scope: Scope) -> Visits:
    kind, outline = node.type, cast(RustOutline, scope.outline)
    name = node.child_by_field_name("name")
    children = node.children_by_field_name("body")
    if kind in TYPES and name and scope.owner is None:  # An associated type has no name of its own.
        aliased = type_name(node.child_by_field_name("type"))  # It is the alias's base, as the two share all methods.
        bases = [aliased] if aliased else []
        outline.classes.append(RustClass(text_of(name), name.start_byte, bases, qualname=text_of(name)))
    if kind in _NO_VALUES or (kind == "source_file" and is_test(node, [])):
        return []
    if kind in ("identifier", "scoped_identifier"):
        outline.sites.append(_expression_site(node, None, scope))
    elif kind in MACROS:
        _read_macro(node, scope, outline)
    elif kind == "use_declaration":
        _read_use(node, outline)
    elif kind == "call_expression":
        target = node.children[0].children[0] if node.children[0].type == "generic_function" else node.children[0]
        outline.sites.append(_expression_site(target, node, scope))
        is_named = target.type in ("identifier", "scoped_identifier")
        children = [node.children[-1]] if is_named else [target, node.children[-1]]
    elif kind == "impl_item":
        scope = scope.enter_class(_impl(node))
    elif kind == "trait_item" and name:
        scope = scope.enter_class(RustClass(text_of(name), name.start_byte, [], trait=text_of(name), is_trait=True))
    elif kind in FUNCTIONS:
        scope = _enter_function(node, scope)
    elif kind == "closure_expression":
        scope = _enter_closure(node, scope)
    else:
        if kind in ("let_declaration", "let_condition", "for_expression"):
            name = node.child_by_field_name("pattern")
        children = [child for child, attributes in attributed(node) if child != name and not is_test(child, attributes)]
    return [(child, scope) for child in children]


def _read_use(node: Node, outline: RustOutline) -> None:
    used = list(used_names(statements(node)[-1]))
    outline.uses += used
    for local, parts, at in used:
        if local not in ("*", "_"):
            outline.imports[local] = Import("::".join(parts[:-1]), parts[-1], at)
        if local not in ("_", parts[-1]):
            outline.exported_as.append((local, parts[-1]))
        if is_conditional(node):
            outline.conditional_imports.add(parts[-1])


def _read_macro(node: Node, scope: Scope, outline: RustOutline) -> None:
    if node.type == "macro_definition":
        trees = [rule.children[-1] for rule in node.named_children if rule.type == "macro_rule"]
        sites = [site for tree in trees for site in _token_sites(tree, scope)]
        outline.macros.setdefault(text_of(node.child_by_field_name("name")), []).extend(sites)
    else:
        sites = list(_token_sites(node.children[-1], scope))
        outline.sites += [_expression_site(node.children[0], node, scope), *sites]
    if defines_function(node):  # What that function calls has a caller that we do not see.
        outline.strings.update(site.name for site in sites if site.is_call)
