"""Finds the functions in a text, which need not be valid Python, and normalises them."""

from __future__ import annotations

import re
from typing import NamedTuple

MARKER = re.compile(r"[ \t]*(?:\*\*)?#{4,}[^#\n]+#{4,}")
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


class Function(NamedTuple):
    name: str
    text: str  # indented by fours from column 0; no decorator, docstring, comment or blank line
    source: str  # as it was written


def scan(line: str, quote: str = "") -> tuple[str, str, int]:
    """One line without its comment, the triple quote that it leaves open, and its change in bracket depth."""
    if not quote and not _SPECIAL.search(line):
        count = line.count
        return line, "", count("(") + count("[") + count("{") - count(")") - count("]") - count("}")
    position = depth = 0
    while True:
        if quote:
            end = _STRING_END[quote].match(line, position)
            if end is None:
                return line, quote, depth
            position, quote = end.end(), ""
        token = _TOKEN.search(line, position)
        if token is None or token[0] == "#":
            return line[: token.start() if token else None], "", depth
        position = token.end()
        if token[0] in _STRING_END:
            quote = token[0]
        else:
            depth += (token[0] in "([{") - (token[0] in ")]}")


def find_functions(text: str, nested: bool = False) -> list[Function]:
    """The outermost functions and methods in order; with `nested`, those inside them too."""
    lines, found, row = text.split("\n"), [], 0
    while row < len(lines):
        header = _DEF.match(lines[row])
        if header is None:
            row += 1
            continue
        normal, end = _read_function(lines, row)
        found.append(Function(header[1], normal, "\n".join(lines[row:end])))
        row = row + 1 if nested else max(end, row + 1)
    return found


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def _read_function(lines: list[str], row: int) -> tuple[str, int]:
    """The normal form of the function that starts at `row`, and the row after its last line of code."""
    margin = _indent(lines[row])
    levels: list[int] = []
    normal: list[str] = []
    end, stray = row, None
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
        if levels and (indent <= margin or (len(levels) > 1 and indent < levels[1]) or _FENCE.match(line)):
            break
        while levels and indent < levels[-1]:
            levels.pop()
        if not levels or indent > levels[-1]:
            levels.append(indent)
        parts, row = _read_statement(lines, row, margin)
        statement = ("\n" + "    " * len(levels)).join(parts)
        # Methods without their class, after a function, look nested in it. A real inner function is followed by a use.
        if len(levels) == 2 and code[0] != "@":
            stray = (stray or (len(normal), end)) if len(normal) > 1 and _METHOD.match(statement) else None
        end = row if code[0] != "@" else end
        if code[0] != "@" and not _BARE_STRING.fullmatch(statement):
            normal.append("    " * (len(levels) - 1) + statement)
    kept, end = stray or (len(normal), end)
    return "\n".join(normal[:kept]), end


def _read_statement(lines: list[str], row: int, margin: int) -> tuple[list[str], int]:
    """The stripped lines of one logical line, and the row after it."""
    parts, quote, depth = [], "", 0
    while True:
        code, quote, change = scan(lines[row], quote)
        depth, row = depth + change, row + 1
        if code := code.strip():
            parts.append(code)
        if row == len(lines) or not (quote or depth > 0 or code.endswith("\\")):
            return parts, row
        line = lines[row]
        # A statement that was left open must not swallow the next function.
        if _ASKED_MARKER.match(line) or (
            not quote and _indent(line) <= margin and (_DEF.match(line) or _FENCE.match(line) or MARKER.match(line))
        ):
            return parts, row
