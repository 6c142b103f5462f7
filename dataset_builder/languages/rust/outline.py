"""The functions, types and call sites of a Rust file. Code for tests is passed over."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tree_sitter import Node

from dataset_builder.analysis.outline import (
    Class,
    Function,
    Import,
    Outline,
    Role,
    Scope,
    Site,
    line_start,
    read_outline,
    text_of,
)
from dataset_builder.languages.rust.syntax import (
    COMMENTS,
    UsedName,
    attributed,
    attributes_of,
    children,
    defines_function,
    is_cfg,
    is_test,
    parse,
    type_name,
    used_names,
)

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
    is_closure: bool = False
    is_conditional: bool = False  # a `#[cfg]` stands on it, or on something around it in its file


def read_type(node: Node) -> RustClass:
    """An alias has the type that it stands for as its base, since the two have the same methods."""
    name = node.child_by_field_name("name") or node
    aliased = type_name(node.child_by_field_name("type"))
    return RustClass(text_of(name), name.start_byte, [aliased] if aliased else [], qualname=text_of(name))


def read_trait(node: Node, scope: Scope) -> RustClass:
    name_node = node.child_by_field_name("name") or node
    name = text_of(name_node)
    return RustClass(name, name_node.start_byte, [], qualname=scope.prefix + name, trait=name, is_trait=True)


def read_impl(node: Node, scope: Scope) -> RustClass:
    trait = type_name(node.child_by_field_name("trait"))
    name = type_name(node.child_by_field_name("type")) or trait or "impl"
    # It stands at the keyword, since its type's name is no definition.
    found = RustClass(name, node.start_byte, [trait] if trait else [], qualname=scope.prefix + name)
    found.trait = trait
    found.is_impl = True
    for member in children(node.children[-1]):
        if trait == "Deref" and member.type == "type_item":  # The type has its target's methods too.
            found.bases.append(type_name(member.child_by_field_name("type")))
            found.target_at = member.start_byte
    return found


def read_function(node: Node, scope: Scope, path: str, data: bytes) -> RustFunction:
    name = node.child_by_field_name("name") or node
    parameters = node.child_by_field_name("parameters") or node
    listed = [parameter for parameter, _ in attributed(parameters)]
    has_self = bool(listed) and (listed[0].type == "self_parameter" or _pattern(listed[0]) == "self")
    result = node.child_by_field_name("return_type")
    body = node.child_by_field_name("body")
    trait = scope.owner.trait if isinstance(scope.owner, RustClass) else ""
    role: Role = "plain"
    if _LANGUAGE_TRAITS.fullmatch(trait):
        role = "special"
    elif scope.owner and not has_self:
        returns_own_type = re.search(rf"\b(Self|{scope.owner.name})\b(?!::)", text_of(result))
        if returns_own_type or text_of(name) == "new":
            role = "constructor"
    return RustFunction(
        path=path,
        name=text_of(name),
        qualname=scope.prefix + text_of(name),
        at=name.start_byte,
        start=line_start(data, node.start_byte),
        end=node.end_byte,
        parent=scope.holder,
        owner=scope.owner,
        role=role,
        stub=body is None or bool(_EMPTY_BODY.fullmatch(text_of(body))),
        decorated_start=line_start(data, [*attributes_of(node), node][0].start_byte),
        signature=(parameters.start_byte, (result or parameters).end_byte),
        misread=node.has_error,
        trait=trait,
        has_self=has_self,
        parameter_count=len(listed),
        is_conditional=is_conditional(node),
    )


def read_named_closure(node: Node, scope: Scope, path: str, data: bytes) -> RustFunction | None:
    """Return the closure of `let name = || ...`. Whether it is a function is a matter of view, so it is neutral."""
    whole = node.parent
    name = whole.child_by_field_name("pattern") if whole is not None and whole.type == "let_declaration" else None
    if whole is None or name is None or name.type != "identifier":
        return None
    return RustFunction(
        path=path,
        name=text_of(name),
        qualname=scope.prefix + text_of(name),
        at=name.start_byte,
        start=line_start(data, whole.start_byte),
        end=whole.end_byte,
        parent=scope.holder,
        role="special",
        value_at=node.start_byte,
        misread=node.has_error,
        is_closure=True,
    )


def is_conditional(node: Node | None) -> bool:
    while node is not None:
        if any(is_cfg(attribute) for attribute in attributes_of(node)):
            return True
        node = node.parent
    return False


def _pattern(parameter: Node) -> str:
    return text_of(parameter.child_by_field_name("pattern"))


Form = Literal["bare", "path", "method", "macro"]  # as in `f()`, `Type::f()`, `value.f()` and `f!()`
_KEYWORDS = {"in", "else", "move", "ref", "dyn"}  # among tokens, the grammar takes these for identifiers


@dataclass(eq=False)
class RustSite(Site):
    """The `receiver` of a path is its last but one part."""

    path: str = ""  # of the file
    form: Form = "bare"
    argument_count: int | None = None  # unknown among a macro's tokens
    in_macro: bool = False


def expression_site(target: Node, call: Node | None, scope: Scope, path: str) -> RustSite:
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
    site = RustSite(word, name.start_byte, scope.holder, False, form != "bare", scope.in_lambda, receiver, path, form)
    if call is not None and call.type == "macro_invocation":
        site.is_call = True
        site.form = "macro"
    elif call is not None and not _names_a_type(word):
        site.is_call = True
        site.argument_count = len(list(attributed(call.children[-1])))
    return site


def token_sites(tree: Node, scope: Scope, path: str) -> Iterator[RustSite]:
    """Yield what looks like a call or a mention among the tokens of a macro's arguments or rules."""
    tokens = [child for child in tree.children if child.type not in COMMENTS]
    for n, token in enumerate(tokens):
        if token.type in ("token_tree", "token_repetition"):
            yield from token_sites(token, scope, path)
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
            has_receiver = form in ("path", "method") and n > 1 and tokens[n - 2].type in ("identifier", "self")
            yield RustSite(
                name=word,
                at=token.start_byte,
                holder=scope.holder,
                is_call=is_call,
                is_attribute=form in ("path", "method"),
                in_lambda=scope.in_lambda,
                receiver=text_of(tokens[n - 2]) if has_receiver else "",
                path=path,
                form=form,
                in_macro=True,
            )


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
_NO_VALUES = (*TYPES, "inner_attribute_item", "parameters", "closure_parameters", "type_arguments", "lifetime", "label")


@dataclass
class RustOutline(Outline):
    macros: dict[str, list[RustSite]] = field(default_factory=dict)  # the sites in the rules of each macro
    uses: list[UsedName] = field(default_factory=list)
    conditional_imports: set[str] = field(default_factory=set)  # the names that a `use` under a `#[cfg]` brings


def rust_outline(path: str, data: bytes) -> RustOutline:
    root = parse(path, data)
    if is_test(root, []):
        return RustOutline(misread=root.has_error)
    return read_outline(path, data, root, _visit, RustOutline)


def _visit(node: Node, scope: Scope, outline: RustOutline, path: str, data: bytes) -> list[tuple[Node, Scope]]:
    """Note what one node says, and return the children to visit."""
    kind = node.type
    if kind in TYPES and scope.owner is None:  # An associated type has no name of its own.
        outline.classes.append(read_type(node))
    if kind in _NO_VALUES:
        return []
    if kind in ("identifier", "scoped_identifier"):
        outline.sites.append(expression_site(node, None, scope, path))
        return []
    if kind in ("macro_invocation", "macro_definition"):
        _read_macro(node, scope, outline, path)
        return []
    if kind == "use_declaration":
        _read_use(node, outline)
        return []
    if kind == "call_expression":
        target = node.children[0].children[0] if node.children[0].type == "generic_function" else node.children[0]
        outline.sites.append(expression_site(target, node, scope, path))
        is_named = target.type in ("identifier", "scoped_identifier")
        return [(child, scope) for child in ([node.children[-1]] if is_named else [target, node.children[-1]])]
    if kind in ("impl_item", "trait_item"):
        found = read_impl(node, scope) if kind == "impl_item" else read_trait(node, scope)
        outline.classes.append(found)
        return _body(node, Scope(scope.holder, found, f"{found.qualname}."))
    if kind in FUNCTIONS:
        function = read_function(node, scope, path, data)
        outline.functions.append(function)
        return _body(node, Scope(function, prefix=f"{function.qualname}."))
    if kind == "closure_expression":
        closure = read_named_closure(node, scope, path, data)
        if closure is None:
            return _body(node, scope._replace(in_lambda=True))
        outline.functions.append(closure)
        return _body(node, Scope(closure, prefix=f"{closure.qualname}."))
    declared = [node.child_by_field_name("name")]
    if kind in ("let_declaration", "let_condition", "for_expression"):
        declared = [node.child_by_field_name("pattern")]
    return [
        (child, scope)
        for child, attributes in attributed(node)
        if child not in declared and not ((attributes or child.type == "mod_item") and is_test(child, attributes))
    ]


def _body(node: Node, scope: Scope) -> list[tuple[Node, Scope]]:
    body = node.child_by_field_name("body")
    return [] if body is None else [(body, scope)]


def _read_use(node: Node, outline: RustOutline) -> None:
    used = list(used_names(children(node)[-1]))
    outline.uses += used
    for local, parts, at in used:
        if local not in ("*", "_"):
            outline.imports[local] = Import("::".join(parts[:-1]), parts[-1], at)
        if local not in ("_", parts[-1]):
            outline.exported_as.append((local, parts[-1]))
        if is_conditional(node):
            outline.conditional_imports.add(parts[-1])


def _read_macro(node: Node, scope: Scope, outline: RustOutline, path: str) -> None:
    if node.type == "macro_definition":
        trees = [rule.children[-1] for rule in node.named_children if rule.type == "macro_rule"]
        sites = [site for tree in trees for site in token_sites(tree, scope, path)]
        outline.macros.setdefault(text_of(node.child_by_field_name("name")), []).extend(sites)
    else:
        sites = list(token_sites(node.children[-1], scope, path))
        outline.sites += [expression_site(node.children[0], node, scope, path), *sites]
    if defines_function(node):  # What that function calls has a caller that we do not see.
        outline.strings.update(site.name for site in sites if site.is_call)
