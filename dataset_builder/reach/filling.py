"""Deals out the real code that stands between a context's groups."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dataset_builder.ladder.code.pieces import Piece, SplitFile
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.reach.naming import NamedGroup
from dataset_builder.reach.reading import FILE_HEADER
from lm_eval_longcode.core.layout import SEPARATOR
from lm_eval_longcode.suites.codereach.wording import plain_file

SMALLEST_EXCERPT = 45  # tokens
TOLERANCE = 0.002  # of a gap, that may stay empty


class FillerFile(NamedTuple):
    project: ShownProject
    file: SplitFile
    pieces: set[Piece]
    text: str


class GapFiller:
    """Takes whole files in a row, a project at a time.

    Other projects go before the groups' own, so that what a group has of its project changes as little as it can
    with the length. `floors` says how many characters of each own project the context must show in any case.
    """

    def __init__(
        self,
        groups: Sequence[NamedGroup],
        projects: Sequence[ShownProject],
        floors: Mapping[ShownProject, int],
        rng: random.Random,
    ) -> None:
        self._floors, self._rng = floors, rng
        self.shown: Counter[ShownProject] = Counter()  # characters
        self._real_names: defaultdict[ShownProject, set[str]] = defaultdict(set)
        for named in groups:
            self.shown[named.group.project] += len(SEPARATOR + named.texts.definitions)
            self._real_names[named.group.project] |= {m.definition.function.name for m in named.group.members}
        self._projects = sorted(rng.sample(projects, len(projects)), key=lambda project: project in self.shown)
        self._unused: dict[ShownProject, dict[SplitFile, list[Piece]]] = {}

    @property
    def meets_floors(self) -> bool:
        return all(self.shown[project] >= floor for project, floor in self._floors.items())

    def fill(self, room: int) -> tuple[list[FillerFile], int]:
        """Return files for a gap of so many tokens, and the room that they leave."""
        enough, files = max(SMALLEST_EXCERPT, TOLERANCE * room), []
        for project, file in self._next_files():
            if room < enough:
                break
            pieces, tokens = self._take(project, file, room)
            if pieces:
                text = plain_file(project.shown_path(file.path), project.excerpt(file, pieces), project.dialect)
                files.append(FillerFile(project, file, pieces, text))
                self.shown[project] += len(SEPARATOR + text)
                room -= tokens
        return files, room

    def _next_files(self) -> Iterator[tuple[ShownProject, SplitFile]]:
        for project, floor in self._floors.items():
            if self.shown[project] < floor:
                yield from ((project, file) for file in self._statements(project) if self.shown[project] < floor)
        for project in self._projects:
            yield from ((project, file) for file in self._statements(project))

    def _statements(self, project: ShownProject) -> dict[SplitFile, list[Piece]]:
        """Return what is left of each file. A statement with a group's real name is its definition or a caller."""
        if project not in self._unused:
            files, names = list(project.corpus.files.values()), self._real_names[project]
            self._unused[project] = {
                file: [piece for piece in file.pieces if piece.is_statement and not (names and names & piece.words)]
                for file in self._rng.sample(files, len(files))
                if b" File: " not in file.data or not FILE_HEADER.search(file.data.decode())
            }
        return self._unused[project]

    def _take(self, project: ShownProject, file: SplitFile, room: int) -> tuple[set[Piece], int]:
        """Take a file's statements that fit, with their imports and class headers."""
        pieces: set[Piece] = set()
        tokens, left = project.header_tokens[file], []
        for piece in self._unused[project][file]:
            cost = piece.tokens if piece.tokens > room - tokens else sum(p.tokens for p in piece.required - pieces)
            if cost <= room - tokens:
                pieces |= piece.required
                tokens += cost
            else:
                left.append(piece)
        self._unused[project][file] = left
        return pieces, tokens
