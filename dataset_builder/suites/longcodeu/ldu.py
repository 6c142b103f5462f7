"""LDU: the reference entry of a named API, among pages of a project's docstrings and prose."""

import random
import re
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from more_itertools import map_reduce

from dataset_builder.analysis.outline import Class, Function
from dataset_builder.caching import TokenCounter
from dataset_builder.languages.python.layout import module_names
from dataset_builder.settings import Settings
from dataset_builder.suites.choosing import cap, has_match
from dataset_builder.suites.longcodeu.corpus import Corpus
from dataset_builder.suites.longcodeu.ledger import Ledger, Measured, Question
from lm_eval_longcode.core.layout import SEPARATOR, page_spans
from lm_eval_longcode.core.sample import Anchor
from lm_eval_longcode.scoring.words import IDENTIFIER
from lm_eval_longcode.suites.longcodeu.rendering import (
    ContextRow,
    LongCodeURow,
    PageRow,
    ProjectRow,
    page_text,
    render_context,
    render_page,
)
from lm_eval_longcode.suites.stored import AnchorRow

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


MIN_QUESTIONS, MAX_QUESTIONS = 4, 5  # on one context
MIN_WORDS = 25
PROSE_SHARE = 0.3  # of a context, unless the reference alone is too short
MAX_SHARE = 0.25
MAX_FAILURES = 3  # in a row, after which a project gives no more
NEAR_DEPTH = 0.1


def _is_askable(page: DocPage) -> bool:
    return page.is_entry and len(page.text.split()) >= MIN_WORDS


def contexts(library: Mapping[Corpus, list[DocPage]], settings: Settings, ledger: Ledger) -> Iterator[int]:
    """Write one context at each step, and yield its number of samples. Projects take turns."""
    rng = settings.random("ldu", ledger.length)
    most_per_project = max(MAX_QUESTIONS, cap(MAX_SHARE, ledger.target, len(library)))
    corpora = [corpus for corpus, pages in library.items() if sum(page.tokens for page in pages) > ledger.min_tokens]
    turns = deque((corpus, 0) for corpus in rng.sample(corpora, len(corpora)))
    while turns and ledger.counts["ldu"] < ledger.target:
        corpus, failures = turns.popleft()
        missing = ledger.target - ledger.counts["ldu"]
        # With 8 or 12 to go, contexts of five would leave too few for the last one.
        per_context = MIN_QUESTIONS if missing in (8, 12) else MAX_QUESTIONS
        wanted = min(missing, most_per_project - ledger.by_repo["ldu", corpus.name], per_context)
        if wanted < min(MIN_QUESTIONS, missing) or failures >= MAX_FAILURES:
            continue
        written = _write(corpus, _choose_pages(library[corpus], ledger.random_limit(rng), rng), wanted, ledger, rng)
        turns.append((corpus, 0 if written else failures + 1))
        if written:
            yield written


def _choose_pages(pages: Sequence[DocPage], limit: int, rng: random.Random) -> list[DocPage]:
    """Return whole files' pages, in their own order, as far as they fit."""
    by_file = map_reduce(pages, lambda page: page.row["path"])
    shuffled = [page for path in rng.sample(list(by_file), len(by_file)) for page in by_file[path]]
    prose = [page for page in shuffled if not page.is_entry]
    entries = [page for page in shuffled if page.is_entry]
    chosen: set[DocPage] = set()
    size = 0
    for candidates, max_size in ((prose, PROSE_SHARE * limit), (entries, limit), (prose, limit)):
        for page in candidates:
            if page not in chosen and size + page.tokens <= max_size:
                chosen.add(page)
                size += page.tokens
    return [page for page in shuffled if page in chosen]


def _write(corpus: Corpus, pages: list[DocPage], wanted: int, ledger: Ledger, rng: random.Random) -> int:
    """Ask up to `wanted` questions about these pages. Return the number of samples that were written."""
    project = ProjectRow(edits={}, pages=[page.row for page in pages])
    text = render_context(ContextRow(pages=list(range(len(pages)))), project, corpus.project.files())
    spans = page_spans(text)
    size = len(text.encode())
    mentions = Counter(word for page in pages for word in set(IDENTIFIER.findall(page.block)))
    askable = [number for number, page in enumerate(pages) if _is_askable(page) and ledger.is_new("ldu", page)]
    rng.shuffle(askable)
    samples: list[Measured] = []

    def cost(number: int) -> int:
        """Prefer a depth that few questions have, and a name that another page mentions too."""
        depth = sum(spans[number]) / 2 / size
        near = [sample for sample in samples if abs((sample.entry.depth or 0) - depth) < NEAR_DEPTH]
        is_mentioned = mentions[pages[number].row["title"].rpartition(".")[2]] > 1
        return ledger.count_at_depth("ldu", depth) + 2 * len(near) + (0 if is_mentioned else 3)

    while askable and len(samples) < wanted:
        number = min(askable, key=cost)
        askable.remove(number)
        if has_match(pages[number].text, (other.text for other in pages if other is not pages[number])):
            ledger.drop("ldu", "another page has nearly the same text")
            continue
        name = pages[number].row["title"]
        row = LongCodeURow(anchor=AnchorRow(name=name, number=number), gold=[spans[number]], neutral=[])
        question = Question("ldu", subject=pages[number], anchor=row["anchor"], gold=[])
        if sample := ledger.measure(question, corpus.name, row, text, Anchor(name)):
            samples.append(sample)
    if len(samples) < min(MIN_QUESTIONS, wanted):
        return 0
    context_row = ContextRow(pages=_store_pages(pages, ledger.tables.projects[corpus.name]["pages"]))
    return ledger.write(context_row, text, rng.sample(samples, len(samples)))


def _store_pages(pages: Sequence[DocPage], table: list[PageRow]) -> list[int]:
    """Add the pages that a project's table lacks, and return the index of each."""
    indices = {row["title"]: index for index, row in enumerate(table)}
    for page in pages:
        if page.row["title"] not in indices:
            indices[page.row["title"]] = len(table)
            table.append(page.row)
    return [indices[page.row["title"]] for page in pages]
