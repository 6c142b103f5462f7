"""Makes a context of the right length around some groups, with each at its depth, and measures it."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from dataset_builder.core.tokens import TokenCounter
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.reach.filling import FillerFile, GapFiller
from dataset_builder.reach.naming import NamedGroup
from dataset_builder.reach.reading import LEAST_SHARE, MOST_SHARE, is_at_depth
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.core.tokens import OVERLAP
from lm_eval_longcode.suites.codereach.rendering import ContextTexts, join_parts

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
