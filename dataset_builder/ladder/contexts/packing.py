"""Decides which questions share a context."""

from __future__ import annotations

from collections.abc import Sequence

from dataset_builder.ladder.contexts.excerpts import Excerpts
from dataset_builder.ladder.question import LadderQuestion

USUAL_QUESTIONS = 28  # on a context that has room for them; more would leave each project too little of it
ROUND_SHARE = 0.85  # of a context, that the evidence of one round may take
EVIDENCE_SHARE = 0.7  # that of several rounds


def pack(rounds: Sequence[Sequence[LadderQuestion]], size: int) -> list[list[LadderQuestion]]:
    """Pack neighbouring rounds for contexts of `size` tokens. A round stays whole if it fits."""
    units = [unit for questions in rounds for unit in first_fit(questions, int(ROUND_SHARE * size))]
    room = int(EVIDENCE_SHARE * size)
    total = sum(map(len, units))
    even: list[list[LadderQuestion]] = [[] for _ in range(max(1, total // USUAL_QUESTIONS))]
    packed = 0
    for unit in units:
        even[(2 * packed + len(unit)) * len(even) // (2 * total)] += unit
        packed += len(unit)
    if total and all(Excerpts.of(group).tokens <= room for group in even):
        return even
    return _pack_in_order(units, room)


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


def _pack_in_order(units: Sequence[Sequence[LadderQuestion]], room: int) -> list[list[LadderQuestion]]:
    groups: list[list[LadderQuestion]] = []
    excerpts = Excerpts()
    for unit in units:
        for question in unit:
            excerpts.add(question.project, question.evidence)
        if groups and excerpts.tokens <= room and len(groups[-1]) + len(unit) <= 2 * USUAL_QUESTIONS:
            groups[-1] += unit
        else:
            groups.append(list(unit))
            excerpts = Excerpts.of(unit)
    return groups
