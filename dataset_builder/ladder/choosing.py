"""Chooses each task's questions evenly from the projects, and keeps those that their shortest context supports."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence

from tqdm import tqdm

from dataset_builder.core.settings import Settings
from dataset_builder.ladder.checking import unsupported_questions
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.contexts.composing import LadderComposer, LadderContext
from dataset_builder.ladder.contexts.packing import first_fit
from dataset_builder.ladder.kinds import LADDER_KINDS
from dataset_builder.ladder.kinds.kind import MAX_EVIDENCE_TOKENS
from dataset_builder.ladder.order import rounds_of
from dataset_builder.ladder.question import LadderQuestion

SHORTEST = "8k"
MAX_SHARE = 0.06  # of a task, from one project
UNFILLED = "the shortest context cannot be filled"


class Chooser:
    def __init__(
        self, projects: Mapping[str, Sequence[ShownProject]], settings: Settings, dropped: Counter[str]
    ) -> None:
        self._settings = settings
        self._kinds = {name: LADDER_KINDS[name](projects, dropped) for name in settings.kinds}
        self.chosen: dict[str, list[LadderQuestion]] = {name: [] for name in settings.kinds}
        self.projects = [project for group in projects.values() for project in group]
        settings.random("projects").shuffle(self.projects)
        cap = max(1, math.floor(MAX_SHARE * settings.samples))
        # Few projects could not fill a task under the cap.
        self.cap = cap if cap * len(self.projects) >= 1.5 * settings.samples else settings.samples
        self._queues: dict[tuple[str, ShownProject], deque[LadderQuestion]] = {}
        for project in tqdm(self.projects, "Finding questions", unit="project"):
            for name, kind in self._kinds.items():
                rng = settings.random("questions", name, project.source, project.dialect)
                self._queues[name, project] = deque(kind.candidates(project, rng))

    def choose(self, composer: LadderComposer) -> list[LadderContext]:
        """Fill `chosen`, and return the shortest contexts."""
        kept: list[LadderContext] = []
        while new := [question for kind in self._kinds for question in self._draw(kind)]:
            contexts = []
            for group in self._pack_by_project(new):
                if context := composer.compose(group, SHORTEST, self._settings.random(SHORTEST, group[0].key)):
                    contexts.append(context)
                else:
                    self._reject(group, UNFILLED)
            failed = unsupported_questions(contexts, self._kinds)
            self._reject([question for question in new if question in failed], "the shortest context gives other gold")
            for context in contexts:
                context.questions = [question for question in context.questions if question not in failed]
                if context.questions:
                    kept.append(context)
        return kept

    def unasked(self) -> list[LadderQuestion]:
        """Return the questions that were never drawn, and whose evidence may fill contexts."""
        queues = [queue for (kind, _), queue in self._queues.items() if self._kinds[kind].fills_contexts]
        return [question for queue in queues for question in queue]

    def unused(self, kind: str) -> int:
        """Return how many candidates were never drawn."""
        return sum(len(self._queues[kind, project]) for project in self.projects)

    def _pack_by_project(self, questions: Sequence[LadderQuestion]) -> Iterator[list[LadderQuestion]]:
        for project in self.projects:
            in_rounds = [question for one_round in rounds_of(project, questions) for question in one_round]
            yield from first_fit(in_rounds, MAX_EVIDENCE_TOKENS)

    def _reject(self, questions: Sequence[LadderQuestion], reason: str) -> None:
        for question in questions:
            self.chosen[question.kind].remove(question)
            self._kinds[question.kind].drop(reason)

    def _draw(self, kind: str) -> list[LadderQuestion]:
        """Add questions until the task is full. Languages take turns, and so do the projects of each."""
        chosen = self.chosen[kind]
        new = []
        while len(chosen) < self._settings.samples:
            by_source = Counter(question.project.source for question in chosen)
            by_language = Counter(question.project.corpus.language for question in chosen)
            able = [p for p in self.projects if self._queues[kind, p] and by_source[p.source] < self.cap]
            if not able:
                break
            project = min(able, key=lambda p: (by_language[p.corpus.language], by_source[p.source]))
            question = self._queues[kind, project].popleft()
            earlier = [other for other in chosen if other.project is project]
            if reason := self._kinds[kind].conflict(question, earlier):
                self._kinds[kind].drop(reason)
            else:
                question.is_placed = self._kinds[kind].is_placed
                chosen.append(question)
                new.append(question)
        return new
