"""A code context: whole files of one project, related by imports, with anchors cut out."""

from __future__ import annotations

import functools
import heapq
import random
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from dataset_builder.analysis.outline import line_start, statements, text_of, walk
from dataset_builder.languages.python.outline import IMPORTS, imported_names, parse, parse_ast
from dataset_builder.languages.python.units import File, Unit, remove_statement, skip_blank_lines
from dataset_builder.suites.choosing import has_match
from dataset_builder.suites.longcodeu.corpus import Corpus
from lm_eval_longcode.core.layout import Edit, edited, ordered

MIN_FUNCTIONS = 30
MIN_FILE_TOKENS = 100


class Span(NamedTuple):
    """A range of a source file."""

    file: File
    start: int
    end: int

    @classmethod
    def of(cls, unit: Unit) -> Span:
        return cls(unit.file, unit.function.start, unit.function.end)


def grow(corpus: Corpus, core: Sequence[File], limit: int, rng: random.Random, dense: bool) -> list[File]:
    """Add the files nearest to `core` in the import graph that fit into `limit` tokens.

    With `dense`, files that hold few functions for their size are passed over.
    """
    chosen = list(core)
    size = corpus.total_tokens(core)
    seen: set[str] = set()
    frontier = [(0.0, file.path) for file in core]
    while frontier and limit - size > MIN_FILE_TOKENS:
        distance, path = heapq.heappop(frontier)
        if path in seen:
            continue
        seen.add(path)
        file = corpus.files[path]
        if file not in core and file.units and not file.outline.misread:
            tokens = corpus.tokens(file)
            if size + tokens <= limit and (not dense or _is_dense_enough(file, tokens, chosen, limit - size)):
                chosen.append(file)
                size += tokens
        if file not in chosen:
            # What is linked only through a file that was left out comes after what is linked directly.
            distance += 1 if path.endswith("__init__.py") else 100
        for neighbour in corpus.neighbours[path]:
            if neighbour not in seen:
                heapq.heappush(frontier, (distance + rng.uniform(0.5, 1.5), neighbour))
    return chosen


def _is_dense_enough(file: File, tokens: int, chosen: Sequence[File], tokens_left: int) -> bool:
    """Whether files like this one would bring the missing functions, and two to cut out, in the tokens left."""
    missing = MIN_FUNCTIONS + 2 - sum(len(other.units) for other in chosen)
    return tokens * missing <= 1.15 * len(file.units) * tokens_left


class Context:
    def __init__(self, corpus: Corpus, files: Sequence[File], anchors: Sequence[Unit] = ()) -> None:
        self.corpus = corpus
        self.files = list(files)
        self.anchors = list(anchors)
        self.units = [unit for file in files for unit in file.units if unit not in anchors]

    @functools.cached_property
    def cuts(self) -> dict[File, list[Edit]]:
        return {file: edits for file in self.files if (edits := cuts(file, self.anchors))}

    @functools.cached_property
    def texts(self) -> dict[File, str]:
        return {f: edited(f.data, f.edits + self.cuts[f]) if f in self.cuts else f.text for f in self.files}

    @functools.cached_property
    def _names(self) -> Counter[str]:
        return Counter(f.name for file in self.files for f in file.outline.functions if not f.overload)

    def parses(self) -> bool:
        return all(self.texts[file].strip() and parse_ast(self.texts[file]) for file in self.cuts)

    def twin_fault(self, unit: Unit) -> str | None:
        """Return why another function of the context could be taken for this one, if one could."""
        if self._names[unit.name] > 1:
            return "namesake in the context"
        is_copied = has_match(unit.body, (other.body for other in self.units if other is not unit))
        return "near-copy in the context" if is_copied else None

    def rough_depth(self, spans: Sequence[Span], order: Sequence[File] = ()) -> float:
        """Return the mean position of the spans, from 0 to 1, near enough to choose by."""
        starts = {}
        size = 0
        for file in order or self.files:
            starts[file] = size
            size += len(file.text)
        middles = [starts[file] + len(file.text) * (start + end) / 2 / len(file.data) for file, start, end in spans]
        return sum(middles) / len(middles) / size

    def locate(self, spans: Sequence[Span], file_spans: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
        """Return the spans as byte ranges of the rendered context, in which the files have `file_spans`."""
        places = dict(zip(self.files, file_spans, strict=True))
        located = []
        for file, start, end in spans:
            edits = ordered(file.edits + self.cuts.get(file, []))
            first, last = places[file]
            located.append((min(last, first + _moved(edits, start)), min(last, first + _moved(edits, end))))
        return located


def _moved(edits: Sequence[Edit], offset: int) -> int:
    """Return where an offset of a file stands after the edits."""
    return offset + sum(len(text) - (min(end, offset) - start) for start, end, text in edits if start < offset)


_TOP_LEVEL = ("function_definition", "class_definition", "expression_statement", *IMPORTS)


@functools.lru_cache(maxsize=128)
def tree(file: File) -> Node:
    return parse(file.path, file.data)


def cuts(file: File, anchors: Sequence[Unit]) -> list[Edit]:
    """Return the edits that remove the anchors, their overloads, their `__all__` entries and their own imports."""
    names = {anchor.name for anchor in anchors if anchor.function.owner is None}
    edits = [edit for anchor in anchors if anchor.file is file for edit in _definitions(anchor)]
    if not edits and not (b"__all__" in file.data and any(name.encode() in file.data for name in names)):
        return []
    top = list(walk(tree(file), _TOP_LEVEL))
    edits += _exports(top, names)
    imports = [node for node in top if node.type in IMPORTS]
    blanked = [(node.start_byte, node.end_byte, "") for node in imports]
    used_before = _words(edited(file.data, [*file.edits, *blanked]))
    now_unused = used_before - _words(edited(file.data, [*file.edits, *blanked, *edits]))
    items = {node: imported_names(node) for node in imports}
    gone = [node for node in imports if items[node] and all(name in now_unused for name, _ in items[node])]
    for node in imports:
        if node in gone:
            edits.append(remove_statement(file.data, node, gone))
        else:
            unused_items = [item for name, item in items[node] if name in now_unused]
            edits += _without([item for _, item in items[node]], unused_items)
    return ordered(edits)


def _words(text: str) -> set[str]:
    """Return the names that a text may use: not attributes, and not words in comments."""
    return set(re.findall(r"(?<![.\w])\w+", re.sub(r"(?m)^\s*#.*|  # [^\"'\n]*$", "", text)))


def _definitions(anchor: Unit) -> Iterator[Edit]:
    data = anchor.file.data
    for function in anchor.file.outline.functions:
        if function.qualname == anchor.function.qualname:
            start = function.decorated_start
            while start and data[line_start(data, start - 1) : start].lstrip().startswith(b"#"):
                start = line_start(data, start - 1)
            yield start, skip_blank_lines(data, function.end), ""


def _exports(top: Sequence[Node], names: Collection[str]) -> Iterator[Edit]:
    for statement in top:
        if statement.type == "expression_statement" and text_of(statement).startswith("__all__"):
            for node in walk(statement):
                if node.type in ("list", "tuple", "expression_list"):
                    items = statements(node)
                    yield from _without(items, [i for i in items if text_of(i).strip("\"'") in names])


def _without(items: Sequence[Node], gone: Sequence[Node]) -> Iterator[Edit]:
    """Yield the edits that remove items of a comma-separated list, each with one comma."""
    kept = [item for item in items if item not in gone]
    for n, item in enumerate(items):
        if item not in gone:
            continue
        if kept and item.start_byte > kept[-1].start_byte:
            yield items[n - 1].end_byte, item.end_byte, ""
        elif n + 1 < len(items):
            yield item.start_byte, items[n + 1].start_byte, ""
        else:
            comma = item.next_sibling
            yield item.start_byte, (comma if comma and comma.type == "," else item).end_byte, ""
