"""A project's documentation as pages: an API reference rendered from its docstrings, and its prose."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from dataset_builder.analysis.outline import Class, Function
from dataset_builder.core.tokens import TokenCounter
from dataset_builder.languages.python.layout import module_names
from dataset_builder.longcodeu.corpus import Corpus
from lm_eval_longcode.core.layout import SEPARATOR
from lm_eval_longcode.suites.longcodeu.rendering import page_text, render_page
from lm_eval_longcode.suites.rows import PageRow

MIN_PROSE = 600  # bytes
MAX_PAGE = 12_000  # bytes
_WIDE_NUMBER = 100  # stands for a page's number while its size is measured
_FENCE_OR_HEADING = re.compile(rb"^(?:(```)|#{1,3} |[^\n]+\n(?:={3,}|-{3,})$)", re.MULTILINE)


@dataclass(eq=False)
class DocPage:
    row: PageRow
    is_entry: bool  # of the API reference, and not a section of prose
    text: str
    block: str
    tokens: int


def read_pages(corpus: Corpus, count: TokenCounter) -> list[DocPage]:
    """Return the pages that have a title of their own and can be laid out unambiguously."""
    rows = [*_entries(corpus), *_sections(corpus)]
    titles = Counter(row["title"] for row, _ in rows)
    pages = []
    for row, data in rows:
        text = page_text(row, data)
        block = render_page(_WIDE_NUMBER, row, data)
        has_marker = "<BEGIN>" in text or "<END>" in text
        if text and not has_marker and len(block) <= MAX_PAGE and titles[row["title"]] == 1:
            pages.append(DocPage(row, row["path"] in corpus.files, text, block, count(SEPARATOR + block)))
    return pages


def _entries(corpus: Corpus) -> Iterator[tuple[PageRow, bytes]]:
    modules = module_names(corpus.tree)
    for path, file in corpus.files.items():
        inner = tuple(f"{function.qualname}." for function in file.outline.functions)
        found: list[Function | Class] = [*file.outline.classes, *(unit.function for unit in file.units)]
        for item in sorted(found, key=lambda item: item.at):
            public = not re.search(r"(^|\.)_(?!_init__$|_call__$)", item.qualname)
            if item.doc and public and not item.qualname.startswith(inner) and not file.outline.misread:
                row: PageRow = {"path": path, "title": f"{modules[path]}.{item.qualname}", "span": list(item.doc)}
                if isinstance(item, Function):
                    row["signature"] = item.signature
                yield row, file.data


def _sections(corpus: Corpus) -> Iterator[tuple[PageRow, bytes]]:
    for path, text in corpus.project.prose.items():
        data = text.encode()
        starts = [0]
        in_fence = False
        for mark in _FENCE_OR_HEADING.finditer(data):
            if mark[1]:
                in_fence = not in_fence
            elif not in_fence and mark.start() - starts[-1] >= MIN_PROSE:
                starts.append(mark.start())
        for part, (start, end) in enumerate(zip(starts, [*starts[1:], len(data)], strict=True), 1):
            yield {"path": path, "title": f"{path}, part {part}", "span": [start, end]}, data
