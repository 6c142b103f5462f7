"""The CodeLadder rows of a recipe, as JSON holds them. docs/formats.md describes them."""

from __future__ import annotations

from typing import TypedDict

from lm_eval_longcode.releases.v1.rows import ByteRange, StoredEdit


class FileRow(TypedDict):
    """A source file, as the pieces that an excerpt may take."""

    path: str
    edits: list[StoredEdit]  # they remove comments and docstrings
    # A number is the size in bytes of the next piece of the edited file. A string is a piece that the file lacks.
    pieces: list[int | str]
    kept_words: list[int]  # the offsets, in the edited file, of words in strings that are not renamed


class LadderProjectRow(TypedDict):
    source: str
    folder: str  # stands before its files' paths in a context
    language: str
    names: dict[str, str]  # each replaced function name, and its new one
    files: list[FileRow]


class LadderContextRow(TypedDict):
    # For each excerpt: its project's index, its file's index, and then the start and end of each run of pieces.
    excerpts: list[list[int]]
    hash: str


class DescriptionRow(TypedDict):
    path: str
    lines: list[ByteRange]  # of the original file
    own_name: str
    masked: list[str]  # the other function names that it holds


class QuestionRow(TypedDict, total=False):
    """A `find` question has a `description`. The others have a `function`, and `flow` a `parameter`."""

    description: DescriptionRow
    function: str  # a qualified name, as gold and neutral are
    parameter: str
    gold: list[str]
    neutral: list[str]
    hash: str  # of its text, gold and neutral


class LadderRows(TypedDict):
    projects: list[LadderProjectRow]
    contexts: dict[str, LadderContextRow]
    questions: dict[str, QuestionRow]  # by `question_id`; a sample's row is its `Entry`
