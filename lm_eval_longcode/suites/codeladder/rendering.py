"""CodeLadder's rows in a recipe and in an export, and how they become samples. docs/formats.md describes them."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple, TypedDict

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.layout import SEPARATOR, file_block
from lm_eval_longcode.core.sample import Anchor, Entry, Sample
from lm_eval_longcode.core.splice import edited
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.rows import ByteRange, StoredEdit
from lm_eval_longcode.suites.rules import ExportTables, MismatchError, OpenFiles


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


class LadderPrompt(NamedTuple):
    """What a release puts around a context."""

    preamble: str
    question: Callable[[str, Anchor], str]  # from a kind's name and an anchor, all that follows the context
    budget: int  # the tokens of a reply


class LadderRenderer:
    def __init__(self, prompt: LadderPrompt, rows: Mapping[str, LadderRows], open_files: OpenFiles) -> None:
        self._prompt = prompt
        self._rows = rows["ladder"]
        self._open_files = open_files
        self._context = functools.lru_cache(maxsize=2)(self._render_context)
        self._pieces = functools.cache(self._render_pieces)

    def sources_of(self, entry: Entry) -> Iterable[str]:
        return self._sources(entry.context_id)

    def render(self, entry: Entry, row: object) -> Sample:
        question = self._rows["questions"][str(entry.question_id)]
        anchor = render_anchor(question, self._open_files(entry.repo))
        sample = render_sample(self._prompt, entry, self._context(entry.context_id), anchor, question)
        if question_hash(sample) != question["hash"]:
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


def render_sample(prompt: LadderPrompt, entry: Entry, context: str, anchor: Anchor, row: QuestionRow) -> Sample:
    return Sample(
        entry,
        preamble=prompt.preamble,
        context=context,
        question=prompt.question(entry.kind, anchor),
        anchor=anchor,
        gold=tuple(row["gold"]),
        neutral=tuple(row["neutral"]),
        reference=KINDS[entry.kind].format_reply(row["gold"]),
    )


def question_hash(sample: Sample) -> str:
    return text_hash(json.dumps([sample.preamble, sample.question, sample.gold, sample.neutral]))


class LadderColumns(TypedDict):
    id: str
    question_id: str | None
    length: str | None
    context_id: str
    question: str
    reference: str
    gold: list[str]
    neutral: list[str]
    repo: str
    language: str
    depth: float | None
    prompt_tokens: int | None
    max_gen_toks: int
    anchor: dict[str, str]  # the fields of `Anchor`


def write_row(sample: Sample) -> LadderColumns:
    entry = sample.entry
    return {
        "id": entry.id,
        "question_id": entry.question_id,
        "length": entry.length,
        "context_id": entry.context_id,
        "question": sample.question,
        "reference": sample.reference,
        "gold": list(sample.gold),
        "neutral": list(sample.neutral),
        "repo": entry.repo,
        "language": entry.language,
        "depth": entry.depth,
        "prompt_tokens": entry.prompt_tokens,
        "max_gen_toks": entry.max_gen_toks,
        "anchor": asdict(sample.anchor),
    }


@functools.lru_cache(maxsize=2)
def _without_preamble(text: str, preamble: str) -> str:
    """The questions of a context share one copy of it."""
    return text.removeprefix(preamble)


def read_row(preamble: str, entry: Entry, row: LadderColumns, tables: ExportTables) -> Sample:
    return Sample(
        entry,
        preamble=preamble,
        context=_without_preamble(tables.context(entry.context_id), preamble),
        question=row["question"],
        anchor=Anchor(**row["anchor"]),
        gold=tuple(row["gold"]),
        neutral=tuple(row["neutral"]),
        reference=row["reference"],
    )
