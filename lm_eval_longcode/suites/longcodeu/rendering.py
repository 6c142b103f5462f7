"""LongCodeU's rows in a recipe and in an export, and how they become samples. docs/formats.md describes them."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, TypedDict

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.layout import SEPARATOR, clean_doc, dedent, edited, file_block, mask, one_line, page_block
from lm_eval_longcode.core.sample import Anchor, Entry, Sample
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.longcodeu import ldu
from lm_eval_longcode.suites.longcodeu.suite import PREAMBLE
from lm_eval_longcode.suites.stored import (
    AnchorRow,
    ByteRange,
    Depth,
    Length,
    MismatchError,
    OpenFiles,
    PromptRow,
    PromptTokens,
    SampleId,
    SharedTables,
    StoredEdit,
    sample_hash,
)

Files = Mapping[str, str]
# An export has the qualified name and the path of DRA's and SRE's anchor only in the question.
_CUT_PLACE = re.compile(r"\s*Question: The function `(.+?)` was cut out of (.+)\. (?:This is|These are) its ")


class _Page(TypedDict):
    path: str
    title: str
    span: ByteRange


class PageRow(_Page, total=False):
    signature: ByteRange


class ProjectRow(TypedDict):
    """What the contexts of one source share."""

    edits: dict[str, Sequence[StoredEdit]]  # by path; they remove the docstrings
    pages: list[PageRow]


class ContextRow(TypedDict, total=False):
    """A code context has `files` and `cuts`; a documentation context has `pages`."""

    files: list[str]
    cuts: dict[str, Sequence[StoredEdit]]
    pages: list[int]  # indices into the project's
    hash: str


class LongCodeURow(TypedDict, total=False):
    """A sample's row also has the fields of its `Entry`."""

    anchor: AnchorRow
    gold: list[ByteRange]  # in the rendered context
    neutral: list[ByteRange]
    elsewhere: list[str]
    hash: str


class LongCodeURenderer:
    def __init__(self, rows: Mapping[str, Any], open_files: OpenFiles) -> None:
        self._rows, self._open_files = rows, open_files
        self._context = functools.lru_cache(maxsize=4)(self._render_context)

    def sources_of(self, entry: Entry) -> Iterable[str]:
        return [entry.repo]

    def render(self, entry: Entry, row: LongCodeURow) -> Sample:
        context = self._context(entry.repo, entry.context_id)
        project, files = self._rows["projects"][entry.repo], self._open_files(entry.repo)
        sample = render_sample(entry, row, context, render_anchor(entry.kind, row["anchor"], project, files))
        if sample_hash(sample) != row["hash"]:
            raise MismatchError(f"sample {entry.id}")
        return sample

    def _render_context(self, repo: str, context_id: str) -> str:
        row = self._rows["contexts"][context_id]
        try:
            text = render_context(row, self._rows["projects"][repo], self._open_files(repo))
        except (KeyError, UnicodeError):
            text = ""
        if text_hash(text) != row["hash"]:
            raise MismatchError(f"context {context_id}")
        return text


def render_page(number: int, page: PageRow, data: bytes) -> str:
    title = page["title"]
    if "signature" in page:
        title += one_line(_slice(data, page["signature"]))
    return page_block(number, title, page_text(page, data))


def page_text(page: PageRow, data: bytes) -> str:
    text = _slice(data, page["span"])
    return clean_doc(text) if page["path"].endswith(".py") else text.strip()


def render_context(row: ContextRow, project: ProjectRow, files: Files) -> str:
    if "pages" in row:
        pages = [project["pages"][index] for index in row["pages"]]
        data = {path: files[path].encode() for path in {page["path"] for page in pages}}
        return SEPARATOR.join(render_page(n, page, data[page["path"]]) for n, page in enumerate(pages))
    return SEPARATOR.join(
        file_block(path, edited(files[path].encode(), [*project["edits"][path], *row["cuts"].get(path, ())]))
        for path in row["files"]
    )


def render_anchor(kind: str, row: AnchorRow, project: ProjectRow, files: Files) -> Anchor:
    form = KINDS[kind].shows
    if form in ("nothing", "name"):
        return Anchor(row["name"] if form == "name" else "")
    path = row["path"]
    if form == "variable":
        return function_anchor(f"{path}: {row['qualname']}: {row['variable']}", row["qualname"], path, row["variable"])
    data = files[path].encode()
    if form == "description":
        return Anchor(mask(clean_doc(_slice(data, row["span"])), row["name"]))
    text = edited(data, project["edits"][path], *row["span"]) if form == "source" else _slice(data, row["span"])
    return function_anchor(dedent(text), row["qualname"], path)


def render_sample(entry: Entry, row: LongCodeURow, context: str, anchor: Anchor) -> Sample:
    kind, data = KINDS[entry.kind], _encoded(context)

    def texts(spans: Sequence[ByteRange]) -> tuple[str, ...]:
        pieces = [_slice(data, span) for span in spans]
        return tuple(pieces if kind.answer == "page" else map(dedent, pieces))

    gold = texts(row["gold"])
    return Sample(
        entry,
        preamble=PREAMBLE,
        context=context,
        question=SEPARATOR + kind.ask(anchor),
        anchor=anchor,
        gold=gold,
        neutral=texts(row["neutral"]),
        reference=ldu.format_reply(gold, row["anchor"]["number"]) if kind is ldu.LDU else kind.format_reply(gold),
        resolved_elsewhere=tuple(row.get("elsewhere", ())),
    )


def function_anchor(text: str, qualname: str, path: str, variable: str = "") -> Anchor:
    return Anchor(text, qualname.rpartition(".")[2], qualname, path, variable)


@functools.lru_cache(maxsize=1)  # The samples of a context are rendered in a row.
def _encoded(context: str) -> bytes:
    return context.encode()


def _slice(data: bytes, span: ByteRange) -> str:
    return data[span[0] : span[1]].decode()


class LongCodeUColumns(PromptRow, kw_only=True):
    id: SampleId
    length: Length
    prompt_tokens: PromptTokens
    depth: Depth
    anchor: Annotated[str, "what the question shows: a source, a signature, a description or a name"]
    gold: Annotated[tuple[str, ...], "the right answers: names, lines, functions' sources, or one page"]
    resolved_elsewhere: Annotated[tuple[str, ...], "for DRA, the called names that leave the project"]

    @classmethod
    def derived_columns(cls, sample: Sample) -> dict[str, Any]:
        return super().derived_columns(sample) | {"anchor": sample.anchor.text}

    def sample(self, entry: Entry, tables: SharedTables) -> Sample:
        anchor = Anchor(self.anchor)
        if KINDS[entry.kind].shows == "variable":
            path, qualname, variable = self.anchor.rsplit(": ", 2)
            anchor = function_anchor(self.anchor, qualname, path, variable)
        elif place := _CUT_PLACE.match(self.prompt, self.context_end):
            anchor = function_anchor(self.anchor, place[1], place[2])
        return self.sample_with(entry, anchor, self.gold, resolved_elsewhere=self.resolved_elsewhere)
