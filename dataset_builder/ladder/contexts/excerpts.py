"""The pieces that a context shows, before its files have an order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from dataset_builder.ladder.code.pieces import Piece, SplitFile
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.question import LadderQuestion
from lm_eval_longcode.core.layout import file_block


class Excerpts:
    def __init__(self) -> None:
        self.pieces: dict[SplitFile, set[Piece]] = {}
        self.projects: dict[SplitFile, ShownProject] = {}
        self.file_tokens: Counter[SplitFile] = Counter()
        self.tokens = 0

    @classmethod
    def of(cls, questions: Iterable[LadderQuestion]) -> Excerpts:
        """Return the least that a context of these questions shows."""
        excerpts = cls()
        for project, pieces in dict.fromkeys((q.project, q.shown or q.evidence) for q in questions):
            excerpts.add(project, pieces)
        return excerpts

    def cost(self, project: ShownProject, pieces: Iterable[Piece]) -> int:
        """Return how many tokens these pieces would add, with the headers of their files."""
        new_pieces = [piece for piece in pieces if piece not in self.pieces.get(piece.file, ())]
        new_files = {piece.file for piece in new_pieces} - self.pieces.keys()
        return sum(piece.tokens for piece in new_pieces) + sum(project.header_tokens[file] for file in new_files)

    def add(self, project: ShownProject, pieces: Iterable[Piece]) -> None:
        for piece in sorted(pieces, key=lambda piece: piece.file.path):
            cost = self.cost(project, [piece])
            self.pieces.setdefault(piece.file, set()).add(piece)
            self.projects[piece.file] = project
            self.file_tokens[piece.file] += cost
            self.tokens += cost

    def pieces_of(self, project: ShownProject) -> frozenset[Piece]:
        return frozenset().union(*(pieces for file, pieces in self.pieces.items() if self.projects[file] is project))

    def block(self, file: SplitFile) -> str:
        """Return a file as the context shows it, under its header."""
        project = self.projects[file]
        return file_block(project.shown_path(file.path), project.excerpt(file, self.pieces[file]), project.dialect)
