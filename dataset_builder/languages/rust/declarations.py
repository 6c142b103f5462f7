"""Reads one declaration of a function, a closure, a type, a trait or an `impl` block."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tree_sitter import Node

from dataset_builder.analysis.outline import Class, Function, Role, Scope
from dataset_builder.analysis.syntax import line_start, text_of
from dataset_builder.languages.rust.syntax import attributed, attributes_of, children, is_cfg, type_name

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
