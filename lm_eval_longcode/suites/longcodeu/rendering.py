"""Makes a recipe's LongCodeU rows into text again."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.layout import SEPARATOR, file_block, page_block
from lm_eval_longcode.core.sample import Anchor, Entry, Sample
from lm_eval_longcode.core.splice import clean_doc, dedent, edited, mask, one_line
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.longcodeu import ldu, wording
from lm_eval_longcode.suites.rows import (
    AnchorRow,
    ByteRange,
    ContextRow,
    LongCodeURow,
    PageRow,
    ProjectRow,
    Rows,
    sample_hash,
)
from lm_eval_longcode.suites.rules import MismatchError, OpenFiles

Files = Mapping[str, str]


class LongCodeURenderer:
    def __init__(self, rows: Rows, open_files: OpenFiles) -> None:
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
    return _ANCHORS[kind](row, project, files)


def render_sample(entry: Entry, row: LongCodeURow, context: str, anchor: Anchor) -> Sample:
    kind, data = KINDS[entry.kind], _encoded(context)

    def texts(spans: Sequence[ByteRange]) -> tuple[str, ...]:
        pieces = [_slice(data, span) for span in spans]
        return tuple(pieces if kind.answer == "page" else map(dedent, pieces))

    gold = texts(row["gold"])
    return Sample(
        entry,
        preamble=wording.PREAMBLE,
        context=context,
        question=wording.question(entry.kind, anchor),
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


def _variable(row: AnchorRow, project: ProjectRow, files: Files) -> Anchor:
    path, qualname, variable = row["path"], row["qualname"], row["variable"]
    return function_anchor(f"{path}: {qualname}: {variable}", qualname, path, variable)


def _description(row: AnchorRow, project: ProjectRow, files: Files) -> Anchor:
    return Anchor(mask(clean_doc(_slice(files[row["path"]].encode(), row["span"])), row["name"]))


def _source(row: AnchorRow, project: ProjectRow, files: Files) -> Anchor:
    text = edited(files[row["path"]].encode(), project["edits"][row["path"]], *row["span"])
    return function_anchor(dedent(text), row["qualname"], row["path"])


def _signature_and_docstring(row: AnchorRow, project: ProjectRow, files: Files) -> Anchor:
    return function_anchor(dedent(_slice(files[row["path"]].encode(), row["span"])), row["qualname"], row["path"])


_ANCHORS: dict[str, Callable[[AnchorRow, ProjectRow, Files], Anchor]] = {
    "cu_p": lambda row, project, files: Anchor(),
    "cu_dfa": _variable,
    "cu_sa": _description,
    "dra_t1": _source,
    "dra_t2": _signature_and_docstring,
    "sre_t1": _source,
    "sre_t2": _signature_and_docstring,
    "ldu": lambda row, project, files: Anchor(row["name"]),
}
