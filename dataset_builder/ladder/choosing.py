"""Chooses each task's questions evenly from the projects, and keeps those that their shortest context supports."""

from __future__ import annotations

import math
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from dataset_builder.core.settings import Settings
from dataset_builder.ladder.checking import unsupported_questions
from dataset_builder.ladder.contexts.composing import LadderComposer, LadderContext
from dataset_builder.ladder.kinds.find import Descriptions
from dataset_builder.ladder.contexts.packing import first_fit
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.kinds.links import MAX_EVIDENCE_TOKENS, GraphQuestions, LadderQuestion
from lm_eval_longcode.kinds import KINDS, Kind
from lm_eval_longcode.kinds.codeladder.find import FIND

SHORTEST = "8k"
MAX_SHARE = 0.06  # of a task, from one project
MAX_OVERLAP = 0.5  # the Jaccard index of two questions' functions
SHORTCUT_STEPS = 4  # questions with less of a shortcut go first; within a step, at random
EASY_EVERY = 6  # one `find` question in so many may be one that a word search answers, while others last


class Chooser:
    def __init__(
        self, projects: Mapping[str, Sequence[ShownProject]], settings: Settings, dropped: Counter[str]
    ) -> None:
        self._settings, self._dropped = settings, dropped
        self._kinds = [KINDS[name] for name in settings.kinds]
        self.projects = [project for group in projects.values() for project in group]
        settings.random("projects").shuffle(self.projects)
        cap = max(1, math.floor(MAX_SHARE * settings.samples))
        # Few projects could not fill a task under the cap.
        self._cap = cap if cap * len(self.projects) >= 1.5 * settings.samples else settings.samples
        self._descriptions = {
            name: Descriptions(group, dropped) for name, group in projects.items() if FIND in self._kinds
        }
        self._queues: dict[tuple[Kind, ShownProject], deque[LadderQuestion]] = {}
        self.chosen: dict[Kind, list[LadderQuestion]] = {kind: [] for kind in self._kinds}

    def add_candidates(self, project: ShownProject) -> None:
        graph_questions = GraphQuestions(project, self._dropped)
        for kind in self._kinds:
            rng = self._settings.random("questions", kind.name, project.source, project.dialect)
            if kind is FIND:
                candidates = list(self._descriptions[project.corpus.language.name].candidates(project))
                rng.shuffle(candidates)
                queue = [question for question, is_easy in candidates if not is_easy]
                easy = [question for question, is_easy in candidates if is_easy]
                first = rng.randrange(EASY_EVERY)
                for number, question in enumerate(easy):
                    queue.insert(first + number * EASY_EVERY, question)
            else:
                queue = list(graph_questions.of_kind(kind))
                rng.shuffle(queue)
                queue.sort(key=lambda question: int(question.shortcut * SHORTCUT_STEPS))
            self._queues[kind, project] = deque(queue)

    def choose(self, composer: LadderComposer) -> list[LadderContext]:
        """Fill `chosen`, and return the shortest contexts."""
        kept: list[LadderContext] = []
        while new := [question for kind in self._kinds for question in self._draw(kind)]:
            contexts = []
            for group in self._pack_by_project(new):
                if context := composer.compose(group, SHORTEST, self._settings.random(SHORTEST, group[0].key)):
                    contexts.append(context)
                else:
                    self._reject(group, "the shortest context cannot be filled")
            failed = unsupported_questions(contexts)
            self._reject([question for question in new if question in failed], "the shortest context gives other gold")
            for context in contexts:
                context.questions = [question for question in context.questions if question not in failed]
                if context.questions:
                    kept.append(context)
        return kept

    def unasked(self) -> dict[ShownProject, list[LadderQuestion]]:
        """Return each project's questions about calls and parameters that were never drawn."""
        kinds = [kind for kind in self._kinds if kind is not FIND]
        return {p: [question for kind in kinds for question in self._queues[kind, p]] for p in self.projects}

    def _pack_by_project(self, questions: Sequence[LadderQuestion]) -> list[list[LadderQuestion]]:
        return [
            group
            for project in self.projects
            for group in first_fit(
                [question for questions in rounds_of(project, questions) for question in questions], MAX_EVIDENCE_TOKENS
            )
        ]

    def _reject(self, questions: Sequence[LadderQuestion], reason: str) -> None:
        for question in questions:
            self.chosen[question.kind].remove(question)
            self._dropped[f"{question.kind.name}: {reason}"] += 1

    def _draw(self, kind: Kind) -> list[LadderQuestion]:
        """Add questions until the task is full. Languages take turns, and so do the projects of each."""
        chosen, new = self.chosen[kind], []
        while len(chosen) < self._settings.samples:
            by_source = Counter(question.project.source for question in chosen)
            by_language = Counter(question.project.corpus.language for question in chosen)
            able = [p for p in self.projects if self._queues[kind, p] and by_source[p.source] < self._cap]
            if not able:
                break
            project = min(able, key=lambda p: (by_language[p.corpus.language], by_source[p.source]))
            question = self._queues[kind, project].popleft()
            if reason := self._conflict(question):
                self._dropped[f"{kind.name}: {reason}"] += 1
            else:
                chosen.append(question)
                new.append(question)
        return new

    def _conflict(self, question: LadderQuestion) -> str | None:
        earlier = [other for other in self.chosen[question.kind] if other.project is question.project]
        if question.kind is FIND:
            if any(other.anchor.path == question.anchor.path for other in earlier):
                return "another question's answer is in the same file"
            if self._descriptions[question.project.corpus.language.name].has_twin(question):
                return "a near-copy or a like description"
            return None
        for other in earlier:
            shared, together = question.functions & other.functions, question.functions | other.functions
            if len(shared) > MAX_OVERLAP * len(together) or other.anchor is question.anchor:
                return "much the same gold as another question"
        return None


def rounds_of(project: ShownProject, questions: Sequence[LadderQuestion]) -> list[list[LadderQuestion]]:
    """Return a project's first question of each task, then its second of each, and so on."""
    by_kind = defaultdict(list)
    for question in questions:
        if question.project is project:
            by_kind[question.kind].append(question)
    return [[question for question in row if question] for row in zip_longest(*by_kind.values())]
