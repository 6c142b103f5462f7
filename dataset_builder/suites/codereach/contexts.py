"""Makes a context of the right length around some groups, with real code between them and each at its depth."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from dataset_builder.caching import TokenCounter
from dataset_builder.excerpts import ShownProject
from dataset_builder.excerpts.corpus import Piece, SplitFile
from dataset_builder.suites.codereach.groups import NamedGroup
from dataset_builder.suites.codereach.probes import FILE_HEADER, LEAST_SHARE, MOST_SHARE, is_at_depth
from lm_eval_longcode.core.layout import SEPARATOR
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.core.tokens import OVERLAP
from lm_eval_longcode.suites.codereach.rendering import ContextTexts, join_parts
from lm_eval_longcode.suites.codereach.suite import plain_file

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


AIMED_SHARE = 0.9  # of the window, that a context and its probes take
ATTEMPTS = 8


@dataclass
class ReachContext:
    parts: list[NamedGroup | FillerFile]
    texts: ContextTexts
    tokens: int  # with the probes
    distances: dict[NamedGroup, list[int]]


class ReachComposer:
    """Is asked for one length after the other, shortest first."""

    def __init__(self, projects: Sequence[ShownProject], count: TokenCounter) -> None:
        self._projects, self._count = projects, count  # of one language
        self._own_text: Counter[NamedGroup] = Counter()  # the characters of its project that each last had

    def compose(self, groups: Sequence[NamedGroup], length: str, rng: random.Random) -> Iterator[ReachContext]:
        """Groups that cannot share a context are split. A group for which there is too little code gets none."""
        if context := self._try(groups, WINDOWS[length], rng):
            yield context
        elif len(groups) > 1:
            yield from self.compose(groups[: len(groups) // 2], length, rng)
            yield from self.compose(groups[len(groups) // 2 :], length, rng)

    def _try(self, groups: Sequence[NamedGroup], window: int, rng: random.Random) -> ReachContext | None:
        groups = sorted(groups, key=lambda named: named.depth)
        floors: Counter[ShownProject] = Counter()
        for named in groups:
            floors[named.group.project] = max(floors[named.group.project], self._own_text[named])
        size = int(AIMED_SHARE * window) - sum(named.definition_tokens + named.probe_tokens for named in groups)
        for _ in range(ATTEMPTS):
            filler = GapFiller(groups, self._projects, floors, rng)
            parts, missing = _lay_out(groups, max(size, 0), filler)
            if missing > (AIMED_SHARE - LEAST_SHARE) * window:
                return None
            texts = join_parts(
                (part.id if isinstance(part, NamedGroup) else part.text for part in parts),
                {named.id: named.texts for named in groups},
            )
            if not filler.meets_floors or not all(_stands_at_its_depth(named, texts.context) for named in groups):
                continue
            context = self._measure(parts, groups, texts)
            if LEAST_SHARE <= context.tokens / window <= MOST_SHARE:
                for named in groups:
                    self._own_text[named] = filler.shown[named.group.project]
                return context
            size += int(AIMED_SHARE * window) - context.tokens
        return None

    def _measure(
        self, parts: list[NamedGroup | FillerFile], groups: Sequence[NamedGroup], texts: ContextTexts
    ) -> ReachContext:
        """A distance runs from the start of a function's definition to the start of its target."""
        spans = {
            named: [
                (texts.context.index(probe.definition), len(texts.context) + probe.start)
                for probe in texts.probes[named.id]
            ]
            for named in groups
        }
        text = texts.context + texts.question
        offsets = {offset for own in spans.values() for span in own for offset in span}
        positions = self._token_positions(text, {*offsets, len(text)})
        distances = {named: [positions[end] - positions[start] for start, end in own] for named, own in spans.items()}
        return ReachContext(parts, texts, positions[len(text)], distances)

    def _token_positions(self, text: str, offsets: Iterable[int]) -> Mapping[int, int]:
        """Return how many tokens the text has up to each offset."""
        positions = {0: 0}
        for start, end in pairwise(sorted({0, *offsets})):
            positions[end] = positions[start] + self._count.after(
                text[max(0, start - OVERLAP) : start], text[start:end]
            )
        return positions


def _lay_out(groups: Sequence[NamedGroup], size: int, filler: GapFiller) -> tuple[list[NamedGroup | FillerFile], int]:
    """Put `size` tokens of filler around the groups. Also return how many of them could not be found."""
    parts: list[NamedGroup | FillerFile] = []
    room = 0
    for (start, end), named in zip(pairwise([0, *_filler_before(groups, size), size]), [*groups, None], strict=True):
        files, room = filler.fill(room + end - start)
        parts += [*files, named] if named else files
    return parts, room


def _filler_before(groups: Sequence[NamedGroup], size: int) -> list[int]:
    """Return the tokens of filler before each group. Groups that would overlap give way equally."""
    sizes = [named.definition_tokens for named in groups]
    aims = [named.depth * (size + sum(sizes) - sizes[n]) - sum(sizes[:n]) for n, named in enumerate(groups)]
    late, early = accumulate(aims, max), reversed(list(accumulate(reversed(aims), min)))
    return [min(max(int((one + other) / 2), 0), size) for one, other in zip(late, early, strict=True)]


def _stands_at_its_depth(named: NamedGroup, context: str) -> bool:
    before = context.index(named.texts.definitions)
    return is_at_depth(before, len(context) - before - len(named.texts.definitions), named.depth)
