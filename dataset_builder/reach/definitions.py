"""Finds the functions of a project that a group may define under a fresh name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from dataset_builder.analysis.outline import Function
from dataset_builder.ladder.code.pieces import Piece
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.code.replaceable import replaceable_names
from dataset_builder.reach.reading import parameter_key, parameter_list
from lm_eval_longcode.suites.codeladder.rendering import WORD

MAX_DEFINITION_TOKENS = 160


class CodeSpan(NamedTuple):
    """Some bytes of one piece. The offsets are of its file."""

    piece: Piece
    start: int
    end: int

    @classmethod
    def of(cls, piece: Piece) -> CodeSpan:
        return cls(piece, piece.start, piece.end)

    @property
    def text(self) -> str:
        return self.piece.file.data[self.start : self.end].decode()


@dataclass(frozen=True, eq=False)
class GroupFunction:
    function: Function
    name: CodeSpan
    parameters: CodeSpan  # with the parentheses
    pieces: frozenset[Piece]  # its own, and those of the class around it

    @property
    def parameter_key(self) -> str:
        return parameter_key(self.parameters.text)

    @property
    def nameless_text(self) -> str:
        """What a copy of the function has too, under any name and indentation."""
        piece, data = self.name.piece, self.name.piece.file.data
        return " ".join((data[piece.start : self.name.start] + data[self.name.end : piece.end]).decode().split())


def find_definitions_in(project: ShownProject, dropped: Counter[str]) -> Iterator[GroupFunction]:
    corpus, replaceable = project.corpus, replaceable_names(project.corpus)
    shown = [function for function in corpus.calls.ordinary if function.path in corpus.files]
    sharing = Counter(map(corpus.piece_of, shown))
    for function in shown:
        piece, name = corpus.piece_of(function), function.name.encode()
        parameters = parameter_list(corpus.calls.node_at(function.path, function.at))
        if piece.tokens > MAX_DEFINITION_TOKENS:
            dropped["functions that are too long"] += 1
        elif function.name not in replaceable:
            dropped["functions that must keep their name"] += 1
        elif parameters is None or sharing[piece] > 1:
            dropped["functions that cannot be shown on their own"] += 1
        elif sum(WORD.findall(piece.file.data, p.start, p.end).count(name) for p in _with_containers(piece)) > 1:
            dropped["functions that mention their own name"] += 1
        else:
            yield GroupFunction(
                function,
                name=CodeSpan(piece, function.at, function.at + len(name)),
                parameters=CodeSpan(piece, parameters.start_byte, parameters.end_byte),
                pieces=_with_containers(piece),
            )


def _with_containers(piece: Piece) -> frozenset[Piece]:
    """Imports are left out. They tell nothing of a target, and with them a group would not fit 2k."""
    return frozenset(required for required in piece.required if required.import_statement is None)
