"""What the suites' stored forms share: the rows of a recipe and of an export. docs/formats.md describes both."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol, TypedDict

import msgspec

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.sample import Anchor, Entry, Sample

ByteRange = Sequence[int]  # start and end
StoredEdit = Sequence[Any]  # start, end, and the text that takes their place
OpenFiles = Callable[[str], Mapping[str, str]]  # from a source's name, its files' texts


class AnchorRow(TypedDict, total=False):
    """Each kind has the fields that its question needs."""

    name: str
    qualname: str
    path: str
    span: ByteRange
    variable: str
    number: int  # of LDU's page


def sample_hash(sample: Sample) -> str:
    """Hash all of a sample but a code context, which has its own hash."""
    shared = sample.context if sample.files else sample.preamble
    return text_hash(json.dumps([shared, sample.question, sample.gold, sample.neutral]))


class MismatchError(Exception):
    """The sources' files do not give the text whose hash the recipe holds."""

    def __init__(self, what: str, source: str | None = None) -> None:
        super().__init__(what)
        self.what, self.source = what, source  # None stands for the sample's own project


class Renderer(Protocol):
    """Rebuilds one suite's samples from a recipe's rows."""

    def sources_of(self, entry: Entry) -> Iterable[str]:
        """Return the names of the sources whose files the sample shows."""

    def render(self, entry: Entry, row: Any) -> Sample:
        """Return the sample of a row, or raise `MismatchError`."""


class SharedTables(Protocol):
    """The tables of an export that several samples share."""

    def tree(self, context_id: str) -> Mapping[str, str]: ...

    def context(self, context_id: str) -> str: ...


class ContextText(msgspec.Struct):
    config: ClassVar[str] = "contexts"
    rows_per_group: ClassVar[int] = 1

    context_id: str
    text: str


class FileText(msgspec.Struct):
    config: ClassVar[str] = "files"
    rows_per_group: ClassVar[int] = 50

    repo: str
    path: str
    text: str
    context_id: str


# The columns that several suites have. A column's note goes into the dataset card.
SampleId = Annotated[str, "the sample's id within this dataset"]
QuestionId = Annotated[str | None, "the same for the rows that ask one question at several lengths"]
Length = Annotated[str | None, "the window that the prompt and a reply fit, such as `8k`"]
Depth = Annotated[float | None, "where the answer stands in the context, from 0 to 1"]
PromptTokens = Annotated[int | None, "the prompt's size, by the dataset's tokenizer"]
Reference = Annotated[str, "a perfect reply"]
Neutral = Annotated[tuple[str, ...], "the answers that neither earn nor cost"]
AnchorName = Annotated[str, "the name of the function that the question is about, if it tells one"]


class ExportRow(msgspec.Struct, kw_only=True):
    """A row of a task's table. The Parquet schema, the writer, the reader and the card follow from its fields.

    A field with a default is one that exports of format 1 lack.
    """

    shared: ClassVar[type[ContextText | FileText] | None] = None  # the table that `sample` reads beside this one
    rows_per_group: ClassVar[int] = 50  # a reader holds one group in memory

    task: Annotated[str, "the task's name"] = ""
    full_id: Annotated[str, "an id that is unique among all tasks and datasets"] = ""
    repo: Annotated[str, "the project that the question is about"]
    language: Annotated[str, "its language"]
    context_id: Annotated[str, "the same for the rows that share a context"]
    max_gen_toks: Annotated[int, "the reply budget, in tokens"]

    @classmethod
    def of(cls, sample: Sample, task: str, full_id: str) -> ExportRow:
        """A column is the entry's or the sample's field of that name, unless `derived_columns` gives it."""
        names = {"task": task, "full_id": full_id, "anchor_name": sample.anchor.name}
        return msgspec.convert(vars(sample.entry) | vars(sample) | names | cls.derived_columns(sample), cls)

    @classmethod
    def derived_columns(cls, sample: Sample) -> dict[str, Any]:
        return {}

    @classmethod
    def shared_rows(cls, sample: Sample) -> Iterable[ContextText | FileText]:
        """Return the rows of the shared table for this sample's context."""
        return ()

    def sample(self, entry: Entry, tables: SharedTables) -> Sample:
        raise NotImplementedError


class PromptRow(ExportRow, kw_only=True):
    """A row that holds its whole prompt."""

    rows_per_group = 5

    prompt: Annotated[str, "the first user message, as it is sent under the default options"]
    context_start: Annotated[int, "where the text that rows share begins in `prompt`, in characters"]
    context_end: Annotated[int, "where it ends"]
    reference: Reference
    neutral: Neutral
    anchor_name: AnchorName = ""

    @classmethod
    def derived_columns(cls, sample: Sample) -> dict[str, Any]:
        start = len(sample.preamble)
        return {"prompt": sample.prompt, "context_start": start, "context_end": start + len(sample.context)}

    def sample_with(self, entry: Entry, anchor: Anchor, gold: tuple[str, ...], **fields: Any) -> Sample:
        start, end = self.context_start, self.context_end
        preamble, context, question = self.prompt[:start], self.prompt[start:end], self.prompt[end:]
        return Sample(entry, preamble, context, question, anchor, gold, self.neutral, self.reference, **fields)


class StoredForm(NamedTuple):
    open_renderer: Callable[[Any, OpenFiles], Renderer]  # from all of a recipe's rows
    export_row: type[ExportRow]
