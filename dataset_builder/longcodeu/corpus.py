"""One project, analysed for the code tasks."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable

from dataset_builder.core.tokens import TokenCounter
from dataset_builder.languages.python.imports import import_graph
from dataset_builder.languages.python.units import File, Unit, read_files
from dataset_builder.longcodeu.callees import AnchorCalls, find_callees
from dataset_builder.sources.project import Project
from lm_eval_longcode.core.layout import SEPARATOR, file_block

MIN_DOCSTRING_WORDS = 6


class Corpus:
    def __init__(self, project: Project, count: TokenCounter) -> None:
        self.project = project
        self.name = project.source.name
        self._count = count
        self.tree = project.code["python"]
        self.files = read_files(self.tree)
        self.units = [unit for file in self.files.values() for unit in file.units]
        self.neighbours = import_graph(self.tree)
        self.dropped: Counter[str] = Counter()
        self.anchors: list[Unit] = []  # the functions that may be cut out and asked about
        for unit in self.units:
            if fault := _anchor_fault(unit):
                self.dropped[fault] += 1
            else:
                self.anchors.append(unit)
        self.tokens = functools.cache(self._tokens)

    @functools.cached_property
    def callees(self) -> dict[Unit, AnchorCalls]:
        return find_callees(self.tree, self.units, self.anchors)

    def total_tokens(self, files: Iterable[File]) -> int:
        return sum(map(self.tokens, files))

    def _tokens(self, file: File) -> int:
        return self._count(SEPARATOR + file_block(file.path, file.text))


def _anchor_fault(unit: Unit) -> str | None:
    function = unit.function
    if unit.file.outline.misread:
        return "file that the grammar misreads"
    if unit.trivial:
        return "trivial function"
    if unit.duplicate:
        return "duplicate function"
    if function.role != "plain":
        return "constructor, property or dunder"
    if function.doc is None or len(unit.file.data[slice(*function.doc)].split()) < MIN_DOCSTRING_WORDS:
        return "no docstring, or a very short one"
    return None
