"""Finds the functions in a text, which need not be valid Python, and normalises them."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from lm_eval_longcode.scoring.attempts import MARKER

_ASKED_MARKER = re.compile(r"[ \t]*#{4,} *(?:function|method|top)[-_ ]?\d", re.IGNORECASE)
_DEF = re.compile(r"[ \t]*(?:async[ \t]+)?def[ \t]+(\w+)[ \t]*[(\[]")
_METHOD = re.compile(r"(?:async )?def \w+\(\s*(?:self|cls)\b")
_FENCE = re.compile(r"[ \t]*```+[\w+-]*[ \t]*$")
_SPECIAL = re.compile(r"""[#"'\\]""")
_TOKEN = re.compile(r"""#|\"\"\"|'''|"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|[()\[\]{}]""")
_STRING_END = {quote: re.compile(rf"(?:[^\\]|\\.)*?{quote}") for quote in ('"""', "'''")}
_BARE_STRING = re.compile(
    r"""[rRuU]?(?:\"\"\"(?:(?!\"\"\").)*(?:\"\"\"+)?|'''(?:(?!''').)*(?:'''+)?|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')""",
    re.DOTALL,
)
_NO_BODY = re.compile(r"(?::|\A[^\n]*\))(?:\s+(?:pass|\.\.\.))?\Z")
_STRING_STARTS = "\"'rRuU"
_INDENT = "    "


class FunctionText(NamedTuple):
    name: str
    text: str  # indented by fours from column 0; no decorator, docstring, comment or blank line
    source: str  # as it was written
    row: int = 0  # of its `def`, in the text that it was found in
    end_row: int = 0  # the row after its last line of code


class ScannedLine(NamedTuple):
    code: str  # the line without its comment
    open_quote: str  # the triple quote that it leaves open, or empty
    depth_change: int  # of brackets


@functools.lru_cache(maxsize=2048)  # A right answer has the gold's lines.
def scan(line: str, open_quote: str = "") -> ScannedLine:
    """Read one line of Python, which starts inside a string if `open_quote` is given."""
    if not open_quote and not _SPECIAL.search(line):
        count = line.count
        return ScannedLine(line, "", count("(") + count("[") + count("{") - count(")") - count("]") - count("}"))
    position = depth = 0
    while True:
        if open_quote:
            end = _STRING_END[open_quote].match(line, position)
            if end is None:
                return ScannedLine(line, open_quote, depth)
            position = end.end()
            open_quote = ""
        token = _TOKEN.search(line, position)
        if token is None:
            return ScannedLine(line, "", depth)
        position = token.end()
        text = token[0]
        if text == "#":
            return ScannedLine(line[: token.start()], "", depth)
        if text in _STRING_END:
            open_quote = text
        elif text in "([{":
            depth += 1
        elif text in ")]}":
            depth -= 1


def find_functions(text: str, nested: bool = False) -> list[FunctionText]:
    """Return the outermost functions and methods in order; with `nested`, those inside them too."""
    lines = text.split("\n")
    functions = []
    row = 0
    while row < len(lines):
        header = _DEF.match(lines[row])
        if header is None:
            row += 1
            continue
        normalised, end_row = _read_function(lines, row)
        functions.append(FunctionText(header[1], normalised, "\n".join(lines[row:end_row]), row, end_row))
        row = row + 1 if nested else max(end_row, row + 1)
    return functions


def is_signature(text: str) -> bool:
    """Return whether a normalised function has no body, or only `pass` or `...` for one."""
    lines = text.split("\n")
    header, end_row = _read_statement(lines, 0, margin=0)
    body = [line.strip() for line in lines[end_row:]]
    return body in ([], ["pass"], ["..."]) and _NO_BODY.search(" ".join(header)) is not None


def _indent(line: str) -> int:
    width = len(line) - len(line.lstrip())
    return len(line[:width].expandtabs(4)) if "\t" in line else width


def _read_function(lines: list[str], row: int) -> tuple[str, int]:
    """Return the normal form of the function that starts at `row`, and the row after its last line of code."""
    margin = _indent(lines[row])
    indents: list[int] = []  # of the open blocks
    statements: list[str] = []
    end_row = row
    # Methods without their class, after a function, look nested in it. A real inner function is followed by a use.
    before_methods: tuple[int, int] | None = None  # the number of statements, and `end_row`
    while row < len(lines):
        line = lines[row]
        code = line.lstrip()
        if not code or code[0] == "#":
            if code and _indent(line) <= margin and MARKER.match(line):
                break
            row += 1
            continue
        indent = _indent(line)
        # A method whose `def` was moved to column 0 keeps a deeper body, which then marks its end.
        left_body = len(indents) > 1 and indent < indents[1]
        if indents and (indent <= margin or left_body or (code[0] == "`" and _FENCE.match(line))):
            break
        while indents and indent < indents[-1]:
            indents.pop()
        if not indents or indent > indents[-1]:
            indents.append(indent)
        parts, row = _read_statement(lines, row, margin)
        if code[0] == "@":
            continue
        statement = ("\n" + _INDENT * len(indents)).join(parts)
        if len(indents) == 2:
            if len(statements) < 2 or not _METHOD.match(statement):
                before_methods = None
            elif before_methods is None:
                before_methods = (len(statements), end_row)
        end_row = row
        if code[0] not in _STRING_STARTS or not _BARE_STRING.fullmatch(statement):
            statements.append(_INDENT * (len(indents) - 1) + statement)
    if before_methods:
        count, end_row = before_methods
        del statements[count:]
    return "\n".join(statements), end_row


def _read_statement(lines: list[str], row: int, margin: int) -> tuple[list[str], int]:
    """Return the stripped lines of one logical line, and the row after it."""
    parts = []
    open_quote = ""
    depth = 0
    while True:
        code, open_quote, depth_change = scan(lines[row], open_quote)
        code = code.strip()
        depth += depth_change
        row += 1
        if code:
            parts.append(code)
        goes_on = open_quote or depth > 0 or code[-1:] == "\\"
        if not goes_on or row == len(lines) or _starts_next_function(lines[row], margin, bool(open_quote)):
            return parts, row


def _starts_next_function(line: str, margin: int, in_string: bool) -> bool:
    """A statement that was left open must not swallow the next function."""
    if "#" in line and _ASKED_MARKER.match(line):
        return True
    if in_string or _indent(line) > margin:
        return False
    return bool(_DEF.match(line) or _FENCE.match(line) or MARKER.match(line))
