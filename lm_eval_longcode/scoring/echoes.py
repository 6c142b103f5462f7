"""Knows a copy of the form that a prompt shows, whole or cut off. Such an echo is never an answer."""

from __future__ import annotations

import re

_PLACEHOLDER = r"<(?:source|line|number|text)>"
# A model may also use a placeholder as a tag around its answer. In a copy of the form, one of these follows it.
_AFTER_PLACEHOLDER = r"\n?\Z|\n\n|\n\(and so on|\n#{4}|\n```(?:\Z|\n\n)"
_ECHO = re.compile(rf"^[ \t]{{0,9}}#[^\n]{{0,60}}\n{_PLACEHOLDER}[ \t]*(?={_AFTER_PLACEHOLDER})", re.MULTILINE)
# The pieces of the forms in which a reply may end without having said anything.
_FORM_LINES = (
    "###### The extracted code line ######\n<line>",
    "(and so on)",
    "# The sequence number\n<number>",
    "# The complete documentation\n<text>",
    "Function_names = [",
    "<answer>",
)
_CUT_OFF_LINES = tuple(f"\n{piece[:length]}" for piece in _FORM_LINES for length in range(len(piece), 0, -1))

_WORD = re.compile(r"[^\s,\[\]\"'`\\]+")
_NAME_PLACEHOLDER = re.compile(
    r"<?(?:function_?)?name_?\d?>?|path(?:/file\.\w+)?::(?:Class\.method|Type::method|function)|\.\.\.|…"
)
_FORM_WORDS = ("name", "<name>", "path::Class.method", "path::function", "...")


def without_echoes(text: str) -> str:
    """Return the text without the markers that stand over nothing but the form's placeholder."""
    text = without_cut_off_form(text)
    return _ECHO.sub("", text) if re.search(_PLACEHOLDER, text) else text


def without_cut_off_form(text: str) -> str:
    """Return the text without a piece of the form in which it breaks off."""
    lines = f"\n{text}"
    if lines.endswith(_CUT_OFF_LINES):
        return text[: 1 - len(next(filter(lines.endswith, _CUT_OFF_LINES)))]
    before, bracket, after = text.rpartition("]")
    return before + bracket if bracket and "</answer>".startswith(after) else text


def is_echo(body: str) -> bool:
    """Return whether a list only repeats the form's placeholders. `name` alone may be a real function."""
    words = _WORD.findall(body)
    return words not in ([], ["name"]) and all(map(_NAME_PLACEHOLDER.fullmatch, words))


def with_echo_closed(text: str) -> str:
    """If the text ends inside a copy of the form, close that list, so that `is_echo` knows it."""
    before, bracket, body = text.rpartition("[")
    if not bracket or "]" in body:
        return text
    *whole, last = _WORD.findall(body) or [""]
    is_form = all(map(_NAME_PLACEHOLDER.fullmatch, whole)) and any(word.startswith(last) for word in _FORM_WORDS)
    return f"{before}[...]" if is_form and "</" not in body else text
