"""Decides which questions share a context."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from dataset_builder.ladder.contexts.excerpts import Excerpts
from dataset_builder.ladder.question import LadderQuestion

MOST_QUESTIONS = 36  # on one context; more would leave each project too little of it


def pack(questions: Sequence[LadderQuestion], room: int) -> list[list[LadderQuestion]]:
    """Join neighbouring questions, for as long as all that their shorter contexts showed of their projects fits.

    Questions of one project that shared a shorter context stay together.
    """
    units = defaultdict(list)
    for question in questions:
        units[question.shown].append(question)
    groups: list[list[LadderQuestion]] = []
    for unit in units.values():
        joined = groups[-1] + unit if groups else []
        if joined and len(joined) <= MOST_QUESTIONS and Excerpts.of(joined).tokens <= room:
            groups[-1] = joined
        else:
            groups.append(unit)
    return groups


def first_fit(questions: Sequence[LadderQuestion], room: int) -> list[list[LadderQuestion]]:
    """Put each question into the first group whose evidence still fits `room` with it."""
    groups: list[tuple[list[LadderQuestion], Excerpts]] = []
    for question in questions:
        for members, excerpts in groups:
            if excerpts.tokens + excerpts.cost(question.project, question.evidence) <= room:
                members.append(question)
                excerpts.add(question.project, question.evidence)
                break
        else:
            groups.append(([question], Excerpts.of([question])))
    return [members for members, _ in groups]
