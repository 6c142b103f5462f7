"""Calls and mentions in Rust's expressions, and among the unparsed tokens of its macros."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from tree_sitter import Node

from dataset_builder.analysis.outline import Scope, Site
from dataset_builder.analysis.syntax import text_of
from dataset_builder.languages.rust.syntax import COMMENTS, attributed, type_name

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
