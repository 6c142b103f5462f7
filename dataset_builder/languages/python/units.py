"""A Python project as a context shows it: files without docstrings, and their functions."""

from __future__ import annotations

import functools
import re
from collections import Counter
from dataclasses import dataclass, field

from tree_sitter import Node

from dataset_builder.analysis.language import CodeTree
from dataset_builder.analysis.outline import Function, Outline, line_end, line_start, statements, walk
from dataset_builder.languages.python.outline import is_bare_string, parse
from lm_eval_longcode.core.layout import Edit, dedent, edited

MIN_STATEMENTS = 3
_BLANK_LINES = re.compile(rb"(?:[ \t]*\n)*")


@dataclass(eq=False)
class Unit:
    """A function or method that is nested in no function."""

    function: Function
    file: File
    text: str  # at column 0, without decorators and docstrings
    duplicate: bool = False

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def trivial(self) -> bool:
        return self.function.stub or self.function.size < MIN_STATEMENTS

    @property
    def outline_text(self) -> str:
        """The signature and the docstring."""
        return dedent(self.file.data[self.function.start : self.function.doc_end].decode())

    @functools.cached_property
    def body(self) -> str:
        """The text after the name, with white space folded."""
        return " ".join(self.text.partition("(")[2].split())


@dataclass(eq=False)
class File:
    path: str
    data: bytes
    outline: Outline
    edits: list[Edit]  # these remove the docstrings
    units: list[Unit] = field(default_factory=list)

    @functools.cached_property
    def text(self) -> str:
        return edited(self.data, self.edits)


def read_files(tree: CodeTree) -> dict[str, File]:
    files = {}
    for path, data in tree.data.items():
        file = files[path] = File(path, data, tree.outlines[path], docstring_edits(data, parse(path, data)))
        for function in file.outline.functions:
            if function.parent is None and not function.overload:
                file.units.append(Unit(function, file, dedent(edited(data, file.edits, function.start, function.end))))
    units = [unit for file in files.values() for unit in file.units]
    bodies = Counter(unit.body for unit in units)
    for unit in units:
        unit.duplicate = bodies[unit.body] > 1
    return files


def docstring_edits(data: bytes, root: Node) -> list[Edit]:
    strings = [node for node in walk(root, ("expression_statement",)) if is_bare_string(node)]
    return [remove_statement(data, node, strings) for node in strings]


def remove_statement(data: bytes, node: Node, removed: list[Node]) -> Edit:
    """Return the edit that takes a simple statement away and leaves valid code, even once all `removed` are gone."""
    siblings = statements(node.parent)
    start, end = line_start(data, node.start_byte), line_end(data, node.end_byte)
    rest = data[node.end_byte : end].strip()
    shares_line = data[start : node.start_byte].strip() or (rest and not rest.startswith(b"#"))
    in_block = node.parent is not None and node.parent.type == "block"
    if shares_line or (in_block and siblings[0] == node and all(s in removed for s in siblings)):
        return node.start_byte, node.end_byte, "..."
    end = min(end + 1, len(data))
    if siblings[0] == node and len(siblings) > 1:
        end = skip_blank_lines(data, end)
    return start, end, ""


def skip_blank_lines(data: bytes, offset: int) -> int:
    blank = _BLANK_LINES.match(data, offset)
    return blank.end() if blank else offset


_SECTION = re.compile(
    rb"^[ \t]*(?:(?:args|arguments|params|parameters|keyword args|returns?|yields?|raises?|examples?|usage|"
    rb"attributes|see also|notes?|warnings?)\b[ \w]{0,20}(?::.*)?$|:\w+|@\w+|>>>|```|\.\. |!!!|#+ "
    rb"|[^\n]+\n[ \t]*[-=]{3,})",
    re.IGNORECASE | re.MULTILINE,
)


def description_span(function: Function, data: bytes) -> tuple[int, int]:
    """Return the byte range of the prose, which is empty if the function has no docstring."""
    start, end = function.doc or (0, 0)
    # The summary line is never a heading, though it may begin with "Returns".
    first = re.compile(rb"\s*[^\n]*").match(data, start, end)
    section = _SECTION.search(data, first.end() if first else start, end)
    prose = data[start : section.start() if section else end].rstrip()
    if prose.endswith(b":"):  # a lead-in to what was left out
        prose = prose[: max(prose.rfind(b"\n\n"), prose.rfind(b". ") + 1, 0)].rstrip()
    return start, start + len(prose)
