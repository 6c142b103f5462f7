"""Takes off what models wrap copied code in: JSON, the form's placeholders used as tags, and line numbers."""

from __future__ import annotations

import ast
import itertools
import json
import re
import warnings
from collections.abc import Callable, Iterator

from lm_eval_longcode.scoring.functions import scan

_MOST_JSON_VALUES = 20
_JSON_START = re.compile(r"""^(?: |[A-Z][\w ,']{0,60}: )?(?=\[\s{0,99}["'{]|\{\s{0,99}")""", re.MULTILINE)
_LONGEST_LITERAL = 20_000  # characters
_LINE_PREFIX = r"[ \t]{0,9}(?:(?:L|[Ll]ine )?\d{1,6}(?: ?[:|│→]|[.)]|(?=\s|$))|\[\d{1,6}\]|>)"
_CODE_START = r"(?:async )?def \w|@\w|```"
_OPENING_TAGS = re.compile(
    r"^[ \t]{0,9}(?:<\w{1,30}(?: [^<>\n]{0,200})?>){1,3}"
    rf"(?=\s{{0,20}}(?:```+\w*\n\s{{0,20}})?(?:{_LINE_PREFIX}\s{{0,20}})?(?:(?:async )?def |@)\w)",
    re.MULTILINE,
)
_CLOSING_TAGS = re.compile(r"(?:</(\w{1,30})>){1,3}[ \t]*$", re.MULTILINE)
_LABELS = (
    r"(?:\*\*)?#{3,9}[^#\n]{1,80}#{3,9}(?:\*\*)?:?",
    r"[*\w ]{0,20}[Aa]nswer(?: is)?\**:\**",
    r"\**(?i:function|method|top)[-_ ]?\d{1,3}\**:\**",
    r"```(?:python)?(?= )",
)
_LABEL_BEFORE_CODE = re.compile(rf"^(?!  )({'|'.join(_LABELS)})[ \t]*(?={_CODE_START}|<source>)", re.MULTILINE)
# A whole function in one pair of backticks, or in the angle brackets of the form's placeholder.
_QUOTED_FUNCTION = re.compile(r"^[<`]((?:async )?def \w.*(?:\n(?:[ \t)].*)?){1,200}?)(?<!-)[>`]$", re.MULTILINE)
_FENCE_AFTER_CODE = re.compile(r"^([ \t]*[^`\s](?:(?!```).)*)(`{3,})[ \t]*$", re.MULTILINE)
_FENCE_IN_LINE = re.compile(r"```(?<=[^`\n]```)")  # a quick test before that slow pattern
_PREFIXED_DEF = re.compile(rf"^{_LINE_PREFIX}[ \t]*(?:async )?def \w+[(\[]", re.MULTILINE)
_PREFIXED_LINE = re.compile(rf"({_LINE_PREFIX})[ \t]?")


def expand_json(text: str, write: Callable[[object], str]) -> str:
    """Replace each JSON list or object that begins a line or follows a label by any text that `write` gives."""
    pieces = []
    position = 0
    for start in itertools.islice(_JSON_START.finditer(text), _MOST_JSON_VALUES):
        if start.end() < position:
            continue
        try:
            value, end = _load(text, start.end())
            written = write(value)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if written:
            pieces += [text[position : start.end()], "\n", written.encode(errors="replace").decode()]
            position = end
    return "".join([*pieces, text[position:]])


def _load(text: str, start: int) -> tuple[object, int]:
    """Return the value at `start` and its end. A list on one line may have Python's single quotes."""
    if not text.startswith("['", start):
        return json.JSONDecoder(strict=False).raw_decode(text, start)
    line = text[start : start + _LONGEST_LITERAL].partition("\n")[0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.literal_eval(line), start + len(line)


def json_strings(value: object) -> Iterator[str]:
    """Yield the strings of a JSON value in order, without its keys."""
    if isinstance(value, str):
        yield value.replace("\r\n", "\n")
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from json_strings(inner)


def unwrap_functions(text: str) -> str:
    """Return the text with each function's `def` at the start of a line of its own."""
    text = _LABEL_BEFORE_CODE.sub(r"\1\n", text)
    if "<" in text:
        text = _without_tags(text)
    if "<def " in text or "`def " in text or "async def " in text:
        text = _QUOTED_FUNCTION.sub(r"\1", text)
    text = with_fences_apart(text)
    return _without_line_numbers(text) if _PREFIXED_DEF.search(text) else text


def with_fences_apart(text: str) -> str:
    """Move a fence that ends a line of code to a line of its own. One in a string or a comment is code."""
    if not _FENCE_IN_LINE.search(text):
        return text
    lines = []
    open_quote = ""
    for line in text.split("\n"):
        code, open_quote, _ = scan(line, open_quote)
        is_in_code = code == line and not open_quote
        lines.append(_FENCE_AFTER_CODE.sub(r"\1\n\2", line) if is_in_code else line)
    return "\n".join(lines)


def _without_tags(text: str) -> str:
    """Take off the tags that stand around functions. One that starts a line inside a long string is copied code."""
    names: set[str] = set()
    pieces = []
    position = 0
    quotes = 0
    for tags in _OPENING_TAGS.finditer(text):
        pieces.append(text[position : tags.start()])
        position = tags.end()
        quotes += pieces[-1].count('"""')
        if quotes % 2 and "<source>" not in tags[0]:
            pieces.append(tags[0])
        else:
            names.update(re.findall(r"<(\w+)", tags[0]))
    text = "".join([*pieces, text[position:]])
    return _CLOSING_TAGS.sub(lambda tags: "" if tags[1] in names else tags[0], text) if names else text


def _without_line_numbers(text: str) -> str:
    """Take numbers or quote marks off the lines from a `def` that has one, until a line has none."""
    lines = []
    in_function = False
    for line in text.split("\n"):
        prefix = _PREFIXED_LINE.match(line)
        if prefix and (in_function or _PREFIXED_DEF.match(line)):
            in_function = True
            line = line[prefix.end() :]
        elif line.strip():
            in_function = False
        lines.append(line)
    return "\n".join(lines)
