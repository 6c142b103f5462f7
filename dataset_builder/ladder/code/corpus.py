"""One project's code in one language, as CodeLadder sees it: without comments, in pieces, with its calls."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from dataset_builder.analysis.graph import CallGraph
from dataset_builder.analysis.language import CodeTree
from dataset_builder.analysis.outline import Function
from dataset_builder.ladder.code.calls import Calls
from dataset_builder.ladder.code.cleaning import cleaning_edits, syntax_of
from dataset_builder.ladder.code.pieces import Piece, SplitFile, split_file
from lm_eval_longcode.core.splice import edited


class LadderCorpus:
    def __init__(self, source: str, original: CodeTree) -> None:
        self.source = source
        self.original = original
        self.language = original.language
        self.syntax = syntax_of(original.language)
        self.folder = re.sub(r"[^\w.-]+", "-", source).strip("-")
        self.edits = {path: cleaning_edits(self.language, path, text.encode()) for path, text in original.texts.items()}
        # Gold is found on this text, so it cannot rest on a type that only a comment gives.
        self.tree = replace(
            original, texts={path: edited(text.encode(), self.edits[path]) for path, text in original.texts.items()}
        )
        self.files: dict[str, SplitFile] = {}  # those that a context may show
        for path, text in self.tree.texts.items():
            data = text.encode()
            root = self.language.parse(path, data)
            if text.strip() and self.syntax.is_valid(path, text, root):
                self.files[path] = split_file(path, data, root, self.syntax)

    @functools.cached_property
    def calls(self) -> Calls:
        return Calls(CallGraph(self.tree))

    def piece_of(self, function: Function) -> Piece:
        return self.files[function.path].piece_at(function.at)

    @functools.cached_property
    def bases(self) -> dict[str, list[str]]:
        """Each class's name, with the names of its bases. Classes of one name count as one."""
        found: defaultdict[str, list[str]] = defaultdict(list)
        for outline in self.tree.outlines.values():
            for defined in outline.classes:
                found[defined.name] += defined.bases
        return dict(found)

    def lineage(self, name: str) -> dict[str, str | None]:
        """Return a class and all its ancestors, each with the class that names it as a base."""
        found: dict[str, str | None] = {name: None}
        waiting = [name]
        while waiting:
            child = waiting.pop(0)
            for base in self.bases.get(child, ()):
                if base not in found:
                    found[base] = child
                    waiting.append(base)
        return found

    def enclosing_files(self, path: str) -> list[SplitFile]:
        """Return the files that stand for the folders around a file, such as each `__init__.py`."""
        folders = path.split("/")[:-1]
        prefixes = ["/".join(folders[:depth]) for depth in range(len(folders) + 1)]
        return [file for folder in prefixes for file in self._package_files(folder) if file.path != path]

    @functools.cache  # noqa: B019 - a corpus lives as long as the build
    def _package_files(self, folder: str) -> list[SplitFile]:
        paths = self.syntax.parent_modules(folder, list(self.files), self.tree.dialect.package_files)
        return [self.files[path] for path in paths]

    @property
    def pieces(self) -> Iterable[Piece]:
        return (piece for file in self.files.values() for piece in file.pieces)


def path_words(path: str) -> set[str]:
    """Return the words by which an import may name a file or one of its folders."""
    return set(re.findall(r"[\w$]+", path.rpartition(".")[0]))
