"""A file's imports and functions, found by pattern and by indentation. It expects code without comments.

The excerpts of prompt version 4 depend on exactly what this returns.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lm_eval_longcode.languages.language import Language

_DECORATOR = re.compile(r"\s*(?:@|#!?\[)")
# A line that goes on with the statement before it.
CONTINUATION = re.compile(r"\s*(?:[)\]}>{]|(?:where|except|finally|elif|else)\b)")
_NO_BRACKET = re.compile(r"[-=]>|(?<=\S) [<>]=? ")


class Excerpt(NamedTuple):
    """Some lines of a file, numbered from 0."""

    lines: range
    frame: tuple[int, ...]  # the lines that open and close the blocks around them, such as a class's header


class OutlinedFunction(NamedTuple):
    classes: tuple[str, ...]
    name: str
    excerpt: Excerpt


class _Statement(NamedTuple):
    start: int
    head: int  # its first line after any decorators
    end: int


class FileOutline:
    def __init__(self, text: str, language: Language) -> None:
        self.language = language
        self.lines = text.split("\n")
        # The same lines with strings emptied, so that no text is taken for code. A string's later lines are blank.
        self.code = re.sub(language.string, _emptied, text).split("\n")
        self.imports: list[Excerpt] = []
        self.functions: list[OutlinedFunction] = []  # those that are nested in no other
        self._read_block(0, len(self.lines), (), ())

    def _read_block(self, start: int, end: int, classes: tuple[str, ...], frame: tuple[int, ...]) -> None:
        language = self.language
        for statement in self._statements(start, end):
            line = self.code[statement.head]
            excerpt = Excerpt(range(statement.start, statement.end), frame)
            container = captured(language.container, line)
            name = captured(language.definition, line) or (classes and captured(language.method, line))
            if re.match(language.imports, line):
                self.imports.append(excerpt)
            elif name and not container:
                self.functions.append(OutlinedFunction(classes, name, excerpt))
            elif body := self._body(statement):
                around = (*range(statement.start, body.start), *range(body.stop, statement.end))
                inner = (*classes, container) if container else classes
                known = len(self.imports)
                self._read_block(body.start, body.stop, inner, frame + around)
                if self.imports[known:] and not container and body.stop == statement.end:  # as in `try: import`
                    self.imports[known:] = [excerpt]

    def _statements(self, start: int, end: int) -> Iterator[_Statement]:
        first = None
        while start < end:
            if not self.code[start].strip():
                start += 1
                continue
            stop = self.end_of(start, end)
            first = start if first is None else first
            if not _DECORATOR.match(self.code[start]):
                yield _Statement(first, start, stop)
                first = None
            start = stop

    def end_of(self, head: int, limit: int) -> int:
        """Return the line after the statement that begins at `head`."""
        end = head + 1
        indent = indent_of(self.code[head])
        for number in range(head + 1, limit):
            line = self.code[number]
            if line.strip():
                if indent_of(line) <= indent and not CONTINUATION.match(line):
                    break
                end = number + 1
        return end

    def _body(self, statement: _Statement) -> range | None:
        """Return the lines between a block's header and its closing brace. None if the statement is no block."""
        open_brackets = 0
        for number in range(statement.head, statement.end):
            line = _NO_BRACKET.sub("", self.code[number]).rstrip()
            open_brackets += sum(map(line.count, "([<")) - sum(map(line.count, ")]>"))
            if open_brackets <= 0 and line.endswith((":", "{")):
                is_closed = line.endswith("{") and self.code[statement.end - 1].lstrip().startswith("}")
                return range(number + 1, statement.end - is_closed)
        return None


def _emptied(string: re.Match[str]) -> str:
    """A string of several lines leaves a bracket on its last, which so belongs to the statement around it."""
    line_breaks = string[0].count("\n")
    return "(" + "\n" * line_breaks + ")" if line_breaks else '""'


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def captured(pattern: str, line: str) -> str:
    match = re.search(pattern, line) if pattern else None
    return match[match.lastindex or 0] if match else ""
