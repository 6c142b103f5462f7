"""Grows the code around some questions' evidence until it has a given size."""

from __future__ import annotations

import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import zip_longest

from dataset_builder.ladder.code.pieces import SplitFile, Piece
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.kinds.links import LadderQuestion

SMALLEST_EXCERPT = 200  # tokens
LARGEST_SHARE = 0.1  # of a context that one file takes, while other files last
DECOY_SHARE = 0.4  # of the room that the evidence leaves
UNASKED_SHARE = 0.9  # of the room that the evidence and its decoys leave
TOLERANCE = 0.012  # of the size, by which a context may fall short


class Excerpts:
    """The pieces that a context shows, in no order yet."""

    def __init__(self) -> None:
        self.pieces: dict[SplitFile, set[Piece]] = {}
        self.projects: dict[SplitFile, ShownProject] = {}
        self.file_tokens: dict[SplitFile, int] = {}
        self.tokens = 0

    @classmethod
    def of(cls, questions: Iterable[LadderQuestion]) -> Excerpts:
        excerpts = cls()
        for question in questions:
            excerpts.add(question.project, question.evidence)
        return excerpts

    def cost(self, project: ShownProject, pieces: Iterable[Piece]) -> int:
        new = [piece for piece in pieces if piece not in self.pieces.get(piece.file, ())]
        files = {piece.file for piece in new} - self.pieces.keys()
        return sum(piece.tokens for piece in new) + sum(project.header_tokens[file] for file in files)

    def add(self, project: ShownProject, pieces: Iterable[Piece]) -> None:
        for piece in sorted(pieces, key=lambda piece: piece.file.path):
            cost = self.cost(project, [piece])
            self.pieces.setdefault(piece.file, set()).add(piece)
            self.projects[piece.file] = project
            self.file_tokens[piece.file] = self.file_tokens.get(piece.file, 0) + cost
            self.tokens += cost


def fill(
    questions: Sequence[LadderQuestion],
    projects: Sequence[ShownProject],
    unasked: Mapping[ShownProject, Sequence[LadderQuestion]],
    size: int,
    rng: random.Random,
) -> Excerpts | None:
    """Add code of the questions' own projects, and then of others. None if all of `projects` are not enough."""
    excerpts = Excerpts.of(questions)
    own = list(dict.fromkeys(question.project for question in questions))
    others = [project for project in projects if project not in own]
    rng.shuffle(others)
    # These stay small, so that they can be placed in any fifth of the context.
    placed = {piece.file for question in questions if question.description for piece in question.evidence}
    # The evidence's files grow as the others do, so that their size does not give them away.
    typical = max(SMALLEST_EXCERPT, size // (2 * len(excerpts.pieces)))
    _add_decoys(excerpts, questions, placed, size)
    asked = {function for question in questions for function in question.functions}
    spare = [other for project in own for other in unasked.get(project, ()) if asked.isdisjoint(other.functions)]
    _add_unasked(excerpts, spare, placed, size, rng)
    for group in (own, *([project] for project in others)):
        files = [(project, file) for project in group for file in project.corpus.files.values()]
        rng.shuffle(files)
        files.sort(key=lambda item: item[1] not in excerpts.pieces)
        for scale in (1, 3, 10, size):
            for project, file in files:
                limit = rng.uniform(0.4, 1.6) * typical * scale
                if scale < size or file in placed:
                    limit = min(limit, LARGEST_SHARE * size)
                _grow(excerpts, project, file, int(limit), size, rng)
                if excerpts.tokens >= (1 - TOLERANCE) * size:
                    return excerpts
    return None


def _add_decoys(excerpts: Excerpts, questions: Sequence[LadderQuestion], placed: Collection[SplitFile], size: int) -> None:
    """The questions take turns."""
    limit = excerpts.tokens + DECOY_SHARE * (size - excerpts.tokens)
    for turn in zip_longest(*(question.decoys for question in questions)):
        for question, piece in zip(questions, turn, strict=True):
            if piece is None:
                continue
            cost = excerpts.cost(question.project, piece.required)
            is_too_large = piece.file in placed and excerpts.file_tokens[piece.file] + cost > 2 * LARGEST_SHARE * size
            if excerpts.tokens + cost <= limit and not is_too_large:
                excerpts.add(question.project, piece.required)


def _add_unasked(
    excerpts: Excerpts, unasked: Sequence[LadderQuestion], placed: Collection[SplitFile], size: int, rng: random.Random
) -> None:
    """Add the evidence of questions that are not asked, or the only functions that call each other would be gold."""
    limit = excerpts.tokens + UNASKED_SHARE * (size - excerpts.tokens)
    for question in sorted(rng.sample(unasked, len(unasked)), key=_tokens_per_gold_function):
        if excerpts.tokens + excerpts.cost(question.project, question.evidence) > limit:
            continue
        grown = {piece.file for piece in question.evidence if piece.file in placed}
        if all(
            excerpts.file_tokens[file]
            + excerpts.cost(question.project, [p for p in question.evidence if p.file is file])
            <= LARGEST_SHARE * size
            for file in grown
        ):
            excerpts.add(question.project, question.evidence)


def _tokens_per_gold_function(question: LadderQuestion) -> float:
    return question.project.tokens(question.evidence) / len(question.gold)


def _grow(excerpts: Excerpts, project: ShownProject, file: SplitFile, limit: int, size: int, rng: random.Random) -> None:
    """Add a file's statements, from a random one on, while the file stays within `limit` and all within `size`."""
    statements = [piece for piece in file.pieces if piece.is_statement]
    start = rng.randrange(len(statements)) if statements else 0
    for piece in statements[start:] + statements[:start]:
        room = min(limit - excerpts.file_tokens.get(file, 0), size - excerpts.tokens)
        if piece.tokens <= room and 0 < excerpts.cost(project, piece.required) <= room:
            excerpts.add(project, piece.required)
