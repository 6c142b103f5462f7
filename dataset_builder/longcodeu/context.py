"""A code context: whole files of one project, related by imports, with anchors cut out."""

from __future__ import annotations

import functools
import heapq
import random
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import fuzz, process

from dataset_builder.languages.python.syntax import parse_ast
from dataset_builder.languages.python.units import File, Unit
from dataset_builder.longcodeu.corpus import Corpus
from dataset_builder.longcodeu.cutting import cuts
from lm_eval_longcode.core.splice import Edit, edited, ordered

MIN_FUNCTIONS = 30
MIN_FILE_TOKENS = 100
NEAR_COPY = 80  # rapidfuzz ratio of two bodies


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
        bodies = [other.body for other in self.units if other is not unit]
        near = process.extractOne(unit.body, bodies, scorer=fuzz.ratio, score_cutoff=NEAR_COPY)
        return "near-copy in the context" if near else None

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
