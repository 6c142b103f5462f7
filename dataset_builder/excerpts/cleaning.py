"""Removes comments and docstrings from a file."""

from __future__ import annotations

from collections.abc import Iterator

from dataset_builder.analysis.language import BuilderLanguage, LadderSyntax
from dataset_builder.analysis.outline import line_end, line_start, walk
from dataset_builder.languages import LADDER_SYNTAXES
from lm_eval_longcode.core.splice import Edit, ordered


def syntax_of(language: BuilderLanguage) -> LadderSyntax:
    return LADDER_SYNTAXES[language.name]


def cleaning_edits(language: BuilderLanguage, path: str, data: bytes) -> list[Edit]:
    syntax = syntax_of(language)
    root = language.parse(path, data)
    # A comment right inside a TypeScript interface has the `type` of the interface's body.
    comments = [node for node in walk(root, syntax.comments) if node.grammar_name in syntax.comments]
    edits = [_remove_comment(data, node.start_byte, node.end_byte) for node in comments]
    return list(_joined(ordered([*edits, *syntax.removals(path, data, root)])))


def _remove_comment(data: bytes, start: int, end: int) -> Edit:
    end = start + len(data[start:end].rstrip(b"\n"))  # Some grammars count the line's end into a comment.
    first, last = line_start(data, start), line_end(data, end)
    before, after = data[first:start], data[end:last]
    if after.strip():
        return start, last - len(after.lstrip()), ""
    if before.strip():
        return first + len(before.rstrip()), last, ""
    return first, min(last + 1, len(data)), ""


def _joined(edits: list[Edit]) -> Iterator[Edit]:
    """Join the edits that touch, which keeps a recipe small."""
    pending: Edit | None = None
    for start, end, text in edits:
        if pending and pending[1] == start:
            pending = (pending[0], end, pending[2] + text)
            continue
        if pending:
            yield pending
        pending = (start, end, text)
    if pending:
        yield pending
