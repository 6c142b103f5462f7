"""Adds code to a context's evidence until it has a given size.

Evidence alone would give the gold away, so three things go around it, in this order: the questions' decoys, the
evidence of questions that are not asked, and any other code.
"""

from __future__ import annotations

import random
from collections.abc import Collection, Sequence
from itertools import zip_longest

from dataset_builder.ladder.code.pieces import SplitFile
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.contexts.excerpts import Excerpts
from dataset_builder.ladder.question import LadderQuestion

DECOY_SHARE = 0.4  # of the room that is left when the decoys are added
UNASKED_SHARE = 0.9  # of the room that is left when the unasked questions are added
LARGEST_FILE_SHARE = 0.1  # of a context, while other files last
SMALLEST_EXCERPT = 200  # tokens
TOLERANCE = 0.012  # the share of its size by which a context may fall short


class Filler:
    """Adds to `excerpts`, up to `size` tokens. The `small_files` stay small, so that they fit at any depth."""

    def __init__(
        self, excerpts: Excerpts, size: int, rng: random.Random, small_files: Collection[SplitFile] = ()
    ) -> None:
        self._excerpts = excerpts
        self._size = size
        self._rng = rng
        self._small_files = small_files
        self._largest_file = LARGEST_FILE_SHARE * size
        # The evidence's files grow to the same size as the others, so that they do not stand out.
        self._typical_file = max(SMALLEST_EXCERPT, size // (2 * len(excerpts.pieces)))

    @property
    def _room(self) -> int:
        return self._size - self._excerpts.tokens

    def add_decoys(self, questions: Sequence[LadderQuestion]) -> None:
        """Add each question's first decoy, then each one's second, and so on."""
        limit = self._excerpts.tokens + DECOY_SHARE * self._room
        for decoys in zip_longest(*(question.decoys for question in questions)):
            for question, decoy in zip(questions, decoys, strict=True):
                if decoy is None:
                    continue
                cost = self._excerpts.cost(question.project, decoy.required)
                file_tokens = self._excerpts.file_tokens[decoy.file] + cost
                if decoy.file in self._small_files and file_tokens > 2 * self._largest_file:
                    continue
                if self._excerpts.tokens + cost <= limit:
                    self._excerpts.add(question.project, decoy.required)

    def add_unasked(self, questions: Sequence[LadderQuestion]) -> None:
        """Add the evidence of other questions. Without it, the only functions that call each other would be gold."""
        limit = self._excerpts.tokens + UNASKED_SHARE * self._room
        shuffled = self._rng.sample(questions, len(questions))
        for question in sorted(shuffled, key=_tokens_per_gold_function):
            cost = self._excerpts.cost(question.project, question.evidence)
            if self._excerpts.tokens + cost <= limit and self._keeps_files_small(question):
                self._excerpts.add(question.project, question.evidence)

    def _keeps_files_small(self, question: LadderQuestion) -> bool:
        for file in {piece.file for piece in question.evidence if piece.file in self._small_files}:
            pieces = [piece for piece in question.evidence if piece.file is file]
            if self._excerpts.file_tokens[file] + self._excerpts.cost(question.project, pieces) > self._largest_file:
                return False
        return True

    def add_code(self, own: Sequence[ShownProject], others: Sequence[ShownProject]) -> bool:
        """Use up the `own` projects, and then the `others` one by one. Return whether the context is full."""
        if self._add_projects(own):
            return True
        return any(self._add_projects([project]) for project in others)

    def _add_projects(self, projects: Sequence[ShownProject]) -> bool:
        files = [(project, file) for project in projects for file in project.corpus.files.values()]
        self._rng.shuffle(files)
        files.sort(key=lambda item: item[1] not in self._excerpts.pieces)  # The files that are shown grow first.
        # Each pass lets a file grow larger, and the last one lets it be whole.
        for scale in (1, 3, 10, self._size):
            for project, file in files:
                limit = self._rng.uniform(0.4, 1.6) * self._typical_file * scale
                if scale < self._size or file in self._small_files:
                    limit = min(limit, self._largest_file)
                self._grow_file(project, file, int(limit))
                if self._excerpts.tokens >= (1 - TOLERANCE) * self._size:
                    return True
        return False

    def _grow_file(self, project: ShownProject, file: SplitFile, limit: int) -> None:
        """Add a file's statements, from a random one on, while the file stays within `limit` tokens."""
        statements = [piece for piece in file.pieces if piece.is_statement]
        if not statements:
            return
        start = self._rng.randrange(len(statements))
        for piece in statements[start:] + statements[:start]:
            room = min(limit - self._excerpts.file_tokens[file], self._room)
            if piece.tokens <= room and 0 < self._excerpts.cost(project, piece.required) <= room:
                self._excerpts.add(project, piece.required)


def _tokens_per_gold_function(question: LadderQuestion) -> float:
    return question.project.tokens(question.evidence) / len(question.gold)
