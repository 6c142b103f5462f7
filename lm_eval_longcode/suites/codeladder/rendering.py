"""CodeLadder's rows in a recipe and in an export, and how they become samples. docs/formats.md describes them."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, TypedDict

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.layout import SEPARATOR, edited, file_block
from lm_eval_longcode.core.sample import Anchor, Entry, Sample
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.codeladder.suite import PREAMBLE
from lm_eval_longcode.suites.stored import (
    AnchorName,
    ByteRange,
    ContextText,
    Depth,
    ExportRow,
    Length,
    MismatchError,
    Neutral,
    OpenFiles,
    PromptTokens,
    QuestionId,
    Reference,
    SampleId,
    SharedTables,
    StoredEdit,
    sample_hash,
)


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


# On bytes, so that what a word is does not depend on Python's version of Unicode.
WORD = re.compile(rb"[A-Za-z0-9_$\x80-\xff]+")
# What a description shows in place of a function's name.
OWN_NAME = "[this function]"
OTHER_NAME = "[another function]"


class LadderRenderer:
    def __init__(self, rows: Mapping[str, LadderRows], open_files: OpenFiles) -> None:
        self._rows = rows["ladder"]
        self._open_files = open_files
        self._context = functools.lru_cache(maxsize=2)(self._render_context)
        self._pieces = functools.cache(self._render_pieces)

    def sources_of(self, entry: Entry) -> Iterable[str]:
        return self._sources(entry.context_id)

    def render(self, entry: Entry, row: object) -> Sample:
        question = self._rows["questions"][str(entry.question_id)]
        anchor = render_anchor(question, self._open_files(entry.repo))
        sample = render_sample(entry, self._context(entry.context_id), anchor, question)
        if sample_hash(sample) != question["hash"]:
            raise MismatchError(f"question {entry.question_id}")
        return sample

    @functools.cache  # noqa: B019 - a renderer lives as long as its dataset
    def _sources(self, context_id: str) -> list[str]:
        numbers = {excerpt[0] for excerpt in self._rows["contexts"][context_id]["excerpts"]}
        return [self._rows["projects"][number]["source"] for number in sorted(numbers)]

    def _render_pieces(self, project_number: int, file_number: int) -> list[str]:
        project = self._rows["projects"][project_number]
        file = project["files"][file_number]
        try:
            return render_pieces(file, self._open_files(project["source"])[file["path"]], project["names"])
        except (KeyError, UnicodeError):
            raise MismatchError(file["path"], project["source"]) from None

    def _render_context(self, context_id: str) -> str:
        row = self._rows["contexts"][context_id]
        blocks = []
        for project_number, file_number, *runs in row["excerpts"]:
            project = self._rows["projects"][project_number]
            path = f"{project['folder']}/{project['files'][file_number]['path']}"
            excerpt = render_excerpt(runs, self._pieces(project_number, file_number))
            blocks.append(file_block(path, excerpt, project["language"]))
        text = SEPARATOR.join(blocks)
        if text_hash(text) != row["hash"]:
            raise MismatchError(f"context {context_id}, which shows {', '.join(self._sources(context_id))}")
        return text


def render_pieces(row: FileRow, source: str, names: Mapping[str, str]) -> list[str]:
    """Return a file's pieces, without comments and with the functions' new names."""
    data = edited(source.encode(), row["edits"]).encode()
    kept = set(row["kept_words"])
    pieces = []
    offset = 0

    def rename(word: re.Match[bytes]) -> bytes:
        new = names.get(word[0].decode())
        return word[0] if new is None or offset + word.start() in kept else new.encode()

    for piece in row["pieces"]:
        if isinstance(piece, str):
            pieces.append(piece)
        else:
            pieces.append(WORD.sub(rename, data[offset : offset + piece]).decode())
            offset += piece
    return pieces


def render_excerpt(runs: Sequence[int], pieces: Sequence[str]) -> str:
    """Join the runs of pieces. `runs` holds the start and the end of each."""
    chosen = (piece for start, end in zip(runs[::2], runs[1::2], strict=True) for piece in pieces[start:end])
    return "".join(chosen).strip("\n")


def render_description(row: DescriptionRow, source: str) -> str:
    """Return a removed docstring's prose on one line, with the project's function names masked."""
    data = source.encode()
    prose = b" ".join(word for start, end in row["lines"] for word in data[start:end].split())
    masks = dict.fromkeys(row["masked"], OTHER_NAME)
    if row["own_name"]:
        masks[row["own_name"]] = OWN_NAME
    return WORD.sub(lambda word: masks.get(word[0].decode(), word[0].decode()).encode(), prose).decode()


def render_anchor(row: QuestionRow, files: Mapping[str, str]) -> Anchor:
    if "description" in row:
        return Anchor(render_description(row["description"], files.get(row["description"]["path"], "")))
    path, _, qualname = row["function"].rpartition("::")
    return Anchor(row["function"], qualname.rpartition(".")[2], qualname, path, row.get("parameter", ""))


def render_sample(entry: Entry, context: str, anchor: Anchor, row: QuestionRow) -> Sample:
    return Sample(
        entry,
        preamble=PREAMBLE,
        context=context,
        question=SEPARATOR + KINDS[entry.kind].ask(anchor),
        anchor=anchor,
        gold=tuple(row["gold"]),
        neutral=tuple(row["neutral"]),
        reference=KINDS[entry.kind].format_reply(row["gold"]),
    )


@functools.lru_cache(maxsize=2)
def _without_preamble(text: str) -> str:
    """The questions of a context share one copy of it."""
    return text.removeprefix(PREAMBLE)


class LadderColumns(ExportRow, kw_only=True):
    shared = ContextText

    id: SampleId
    question_id: QuestionId
    length: Length
    prompt_tokens: PromptTokens
    depth: Depth
    question: Annotated[str, "what follows the context's `text` in the prompt"]
    reference: Reference
    gold: Annotated[tuple[str, ...], "the right answers, as `path::Class.method`"]
    neutral: Neutral
    anchor: Annotated[Anchor, "the function, parameter or description that the question is about"]
    anchor_name: AnchorName = ""

    @classmethod
    def shared_rows(cls, sample: Sample) -> Iterable[ContextText]:
        return [ContextText(sample.entry.context_id, sample.preamble + sample.context)]

    def sample(self, entry: Entry, tables: SharedTables) -> Sample:
        context = _without_preamble(tables.context(entry.context_id))
        return Sample(entry, PREAMBLE, context, self.question, self.anchor, self.gold, self.neutral, self.reference)
