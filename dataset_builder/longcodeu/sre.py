"""SRE: the functions of the context that embedding models find most similar to a cut-out one."""

from __future__ import annotations

import random
from collections.abc import Collection, Sequence

import numpy as np

from dataset_builder.analysis.similarity import Embedder
from dataset_builder.analysis.units import Unit
from dataset_builder.longcodeu.context import Context, Span
from dataset_builder.longcodeu.ledger import Ledger, Question, cut_anchor

TOP, RERANKED, MIN_GOLD = 5, 20, 3
TRIED = 25


def ask(
    context: Context,
    spared: Collection[Unit],
    embedders: Sequence[Embedder],
    room: int,
    ledger: Ledger,
    rng: random.Random,
) -> tuple[Unit, list[Question]] | None:
    """An anchor to cut out, with its two questions. `room` is the characters that the five answers may take."""
    documented = set(context.corpus.anchors)
    anchors = [u for u in context.units if u in documented and u not in spared and ledger.is_new("sre_t1", u)]
    if not anchors:
        ledger.drop("sre", "no documented function is left")
        return None
    matrix = embedders[0].matrix([unit.text for unit in context.units])
    for anchor in rng.sample(anchors, min(TRIED, len(anchors))):
        questions: list[Question] = []
        fault = context.twin_fault(anchor)
        for kind, query in (("sre_t1", anchor.text), ("sre_t2", anchor.outline_text)):
            if not fault:
                gold, neutral = _most_similar(context, anchor, query, embedders, matrix)
                fault = _fault(gold, room)
                spans = [[Span.of(unit) for unit in units] for units in (gold, neutral)]
                questions.append(Question(kind, anchor, cut_anchor(anchor, kind), spans[0], spans[1]))
        if not fault:
            return anchor, questions
        ledger.drop("sre", fault)
    return None


def _most_similar(
    context: Context, anchor: Unit, query: str, embedders: Sequence[Embedder], matrix: np.ndarray
) -> tuple[list[Unit], list[Unit]]:
    ranked = [context.units[n] for n in embedders[0].rank(query, matrix) if context.units[n] is not anchor][:RERANKED]
    tops = [ranked[:TOP]]
    for other in embedders[1:]:
        tops.append([ranked[n] for n in other.rank(query, other.matrix([unit.text for unit in ranked]))[:TOP]])
    gold = [unit for unit in ranked if all(unit in top for top in tops)]
    return gold, [unit for unit in ranked if unit not in gold and any(unit in top for top in tops)]


def _fault(gold: Sequence[Unit], room: int) -> str | None:
    if len(gold) < MIN_GOLD:
        return "the embedders agree on under 3 functions"
    if any(unit.function.stub or unit.duplicate for unit in gold):
        return "a stub or a duplicate is gold"
    # The question asks for five, so five of this size must fit.
    return "answer too long for the budget" if sum(len(unit.text) for unit in gold) * TOP / len(gold) > room else None
