"""One project's code without its comments, cut into pieces: whole lines that hold a statement or a class's header."""

from __future__ import annotations

import bisect
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from more_itertools import split_when
from tree_sitter import Node

from dataset_builder.analysis.graph import CallGraph
from dataset_builder.analysis.language import BuilderLanguage, CodeTree, Container, ImportStatement, LadderSyntax
from dataset_builder.analysis.outline import Function, line_end, line_start, walk
from dataset_builder.excerpts.calls import Calls
from lm_eval_longcode.core.layout import Edit, edited, ordered
from lm_eval_longcode.suites.codeladder.rendering import WORD


@dataclass(eq=False)
class Piece:
    file: SplitFile
    number: int  # in its file
    start: int
    end: int
    nodes: Sequence[Node] = ()
    header: Piece | None = None  # of the container that it is in
    import_statement: ImportStatement | None = None
    literal: str | None = None  # the text of a piece that the file lacks
    # Only a container's header has these.
    container_name: str | None = None
    footer: Piece | None = None
    empty_body: Piece | None = None
    tokens: int = 0

    @functools.cached_property
    def words(self) -> frozenset[str]:
        return frozenset(word.decode() for word in WORD.findall(self.file.data, self.start, self.end))

    @property
    def is_statement(self) -> bool:
        """Whether it may be shown for its own sake."""
        return bool(self.nodes) and self.container_name is None and self.import_statement is None

    @functools.cached_property
    def required(self) -> frozenset[Piece]:
        """The piece, with the containers around it and the imports that any of these uses."""
        found = {self}
        if self.footer:
            found.add(self.footer)
        if self.header:
            found |= self.header.required
        if self.import_statement is None:
            for piece in self.file.imports:
                statement = piece.import_statement
                if statement is None or statement.role == "module" or piece.header not in (None, self.header):
                    continue
                if statement.role == "wildcard" or not self.words.isdisjoint(statement.names):
                    found.add(piece)
        return frozenset(found)


@dataclass(eq=False)
class SplitFile:
    """A file without its comments. Offsets are of that text."""

    path: str
    data: bytes
    root: Node
    pieces: list[Piece] = field(default_factory=list)

    @functools.cached_property
    def imports(self) -> list[Piece]:
        return [piece for piece in self.pieces if piece.import_statement]

    @functools.cached_property
    def _ends(self) -> list[int]:
        return [piece.end for piece in self.pieces]

    def piece_at(self, offset: int) -> Piece:
        return self.pieces[bisect.bisect_right(self._ends, offset)]


class _Splitter:
    def __init__(self, file: SplitFile, syntax: LadderSyntax) -> None:
        self._file = file
        self._syntax = syntax
        self._position = 0

    def add_members(self, body: Node, header: Piece | None) -> None:
        for nodes in self._group_by_lines(body.named_children):
            statements = [node for node in nodes if node.type not in self._syntax.prefixes]
            container = self._syntax.container(statements[0]) if len(statements) == 1 else None
            if container and self._has_members_on_own_lines(container, statements[0]):
                self._add_container(container, nodes, header)
                continue
            piece = self._add(self._after_line(nodes[-1].end_byte), nodes, header)
            if len(statements) == 1:
                piece.import_statement = self._syntax.import_statement(statements[0])

    def _add_container(self, container: Container, nodes: Sequence[Node], outer: Piece | None) -> None:
        data = self._file.data
        first = container.body.named_children[0]
        indented = line_start(data, first.start_byte)
        header = self._add(self._after_line(len(data[:indented].rstrip())), nodes, outer)
        header.container_name = container.name
        if self._syntax.empty_body:
            header.empty_body = self._add(self._position, (), header)
            header.empty_body.literal = f"{data[indented : first.start_byte].decode()}{self._syntax.empty_body}\n"
        self.add_members(container.body, header)
        if self._position < self._after_line(nodes[-1].end_byte):
            header.footer = self._add(self._after_line(nodes[-1].end_byte), (), header)

    def _group_by_lines(self, nodes: Iterable[Node]) -> Iterator[list[Node]]:
        """Group the nodes that must stay together: those that share a line, and a prefix with what follows it."""

        def is_apart(one: Node, following: Node) -> bool:
            return following.start_byte >= self._after_line(one.end_byte) and one.type not in self._syntax.prefixes

        return split_when(nodes, is_apart)

    def _has_members_on_own_lines(self, container: Container, whole: Node) -> bool:
        data = self._file.data
        members = container.body.named_children
        if not members or data[line_start(data, members[0].start_byte) : members[0].start_byte].strip():
            return False
        return whole.end_byte == members[-1].end_byte or whole.end_byte > self._after_line(members[-1].end_byte)

    def _after_line(self, end: int) -> int:
        """Return the start of the line after the one in which a node ends."""
        return min(line_end(self._file.data, max(end - 1, 0)) + 1, len(self._file.data))

    def _add(self, end: int, nodes: Sequence[Node], header: Piece | None) -> Piece:
        piece = Piece(self._file, len(self._file.pieces), self._position, end, nodes, header)
        self._file.pieces.append(piece)
        self._position = end
        return piece


def runs_of(pieces: Iterable[Piece]) -> list[int]:
    """Return the start and the end of each run of one file's pieces, with a body for each empty container."""
    chosen = set(pieces)
    filled = {piece.header for piece in chosen}
    chosen |= {piece.empty_body for piece in chosen if piece.empty_body and piece not in filled}
    runs: list[int] = []
    for number in sorted(piece.number for piece in chosen):
        if runs and runs[-1] == number:
            runs[-1] += 1
        else:
            runs += [number, number + 1]
    return runs


def cleaning_edits(language: BuilderLanguage, path: str, data: bytes) -> list[Edit]:
    syntax = language.ladder
    root = language.parse(path, data)
    # A comment right inside a TypeScript interface has the `type` of the interface's body.
    comments = [node for node in walk(root, syntax.comments) if node.grammar_name in syntax.comments]
    edits = [_remove_comment(data, node.start_byte, node.end_byte) for node in comments]
    return _joined(ordered([*edits, *syntax.removals(path, data, root)]))


def _remove_comment(data: bytes, start: int, end: int) -> Edit:
    end = start + len(data[start:end].rstrip(b"\n"))  # Some grammars count the line's end into a comment.
    first, last = line_start(data, start), line_end(data, end)
    before, after = data[first:start], data[end:last]
    if after.strip():
        return start, last - len(after.lstrip()), ""
    if before.strip():
        return first + len(before.rstrip()), last, ""
    return first, min(last + 1, len(data)), ""


def _joined(edits: list[Edit]) -> list[Edit]:
    """Join the edits that touch, which keeps a recipe small."""
    joined: list[Edit] = []
    for start, end, text in edits:
        if joined and joined[-1][1] == start:
            joined[-1] = (joined[-1][0], end, joined[-1][2] + text)
        else:
            joined.append((start, end, text))
    return joined


class LadderCorpus:
    def __init__(self, source: str, original: CodeTree) -> None:
        self.source = source
        self.original = original
        self.language = original.language
        self.syntax = original.language.ladder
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
                self.files[path] = SplitFile(path, data, root)
                _Splitter(self.files[path], self.syntax).add_members(root, None)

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
