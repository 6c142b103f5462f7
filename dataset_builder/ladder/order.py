"""The order in which questions are published, which decides what `--limit` keeps."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from dataset_builder.core.settings import Settings
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.contexts.depth import DEPTH_BINS
from dataset_builder.ladder.question import LadderQuestion

Round = list[LadderQuestion]  # of one project, with at most one question of each task


def rounds_of(project: ShownProject, questions: Sequence[LadderQuestion]) -> list[Round]:
    """Return a project's first question of each task, then its second of each, and so on."""
    by_kind = defaultdict(list)
    for question in questions:
        if question.project is project:
            by_kind[question.kind].append(question)
    return [[question for question in row if question] for row in zip_longest(*by_kind.values())]


def published_order(projects: Sequence[ShownProject], questions: Sequence[LadderQuestion]) -> list[Round]:
    """Return the rounds. Languages and their projects take turns, and rounds with every task come first.

    The questions of a round then have the same place in their tasks, so `--limit` keeps or drops them together.
    """
    by_language = defaultdict(list)
    for project in projects:
        by_language[project.corpus.language].append(rounds_of(project, questions))
    ordered = []
    for size in range(len({question.kind for question in questions}), 0, -1):
        in_turns = [
            _interleave([[questions for questions in rounds if len(questions) == size] for rounds in by_project])
            for by_project in by_language.values()
        ]
        ordered += _interleave(in_turns)
    return ordered


def _interleave(lists: Sequence[Sequence[Round]]) -> list[Round]:
    return [item for row in zip_longest(*lists) for item in row if item]


def number_questions(rounds: Sequence[Round], settings: Settings) -> dict[LadderQuestion, int]:
    """Return each question's place in its task, and set its depth bin. Five in a row get the five bins."""
    numbers: dict[LadderQuestion, int] = {}
    counts: Counter[str] = Counter()
    for question in (question for questions in rounds for question in questions):
        numbers[question] = counts[question.kind]
        counts[question.kind] += 1
        block, place = divmod(numbers[question], DEPTH_BINS)
        question.depth_bin = settings.random("depth bins", block).sample(range(DEPTH_BINS), DEPTH_BINS)[place]
    return numbers
