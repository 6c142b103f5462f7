"""SRE: the functions of the context that embedding models find most similar to a cut-out one."""

import random
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from dataset_builder.caching import Embedder
from dataset_builder.languages.python.units import Unit
from dataset_builder.suites.longcodeu.context import Context, Span
from dataset_builder.suites.longcodeu.ledger import Ledger, Question, signature_anchor, source_anchor
from lm_eval_longcode.suites.stored import AnchorRow

TOP = 5
RERANKED = 20
MIN_GOLD = 3
TRIED = 25
CLOSE = 0.25  # of the way from the context's median cosine to 1; under it, a place in the top five is chance


class Similar(NamedTuple):
    """What the first embedder finds."""

    head: list[Unit]  # the most similar first
    clear: list[Unit]  # those of its top five that may be gold


class _Task(NamedTuple):
    kind: str
    query: Callable[[Unit], str]
    anchor: Callable[[Unit], AnchorRow]


_TASKS = (
    _Task("sre_t1", lambda unit: unit.text, source_anchor),
    _Task("sre_t2", lambda unit: unit.outline_text, signature_anchor),
)


def ask(
    context: Context, must_stay: Collection[Unit], embedders: Sequence[Embedder], ledger: Ledger, rng: random.Random
) -> tuple[Unit, list[Question]] | None:
    """Return an anchor to cut out, with its two questions. It is none of `must_stay`."""
    documented = set(context.corpus.anchors)
    anchors = [u for u in context.units if u in documented and u not in must_stay and ledger.is_new("sre_t1", u)]
    if not anchors:
        ledger.drop("sre", "no documented function is left")
        return None
    matrix = embedders[0].matrix([unit.text for unit in context.units])
    candidates: dict[Unit, list[Similar]] = {}
    for anchor in rng.sample(anchors, min(TRIED, len(anchors))):
        if fault := context.twin_fault(anchor):
            ledger.drop("sre", fault)
            continue
        rankings = [rank(context.units, embedders[0].cosines(task.query(anchor), matrix), anchor) for task in _TASKS]
        if fault := _fault(rankings, ledger.max_answer_characters):
            ledger.drop("sre", fault)
            continue
        candidates[anchor] = rankings
    for anchor in sorted(candidates, key=lambda unit: -sum(len(ranking.clear) for ranking in candidates[unit])):
        if questions := _questions(anchor, candidates[anchor], embedders[1:]):
            return anchor, questions
        ledger.drop("sre", "the embedders agree on under 3 functions")
    return None


def _questions(anchor: Unit, rankings: Sequence[Similar], other_embedders: Sequence[Embedder]) -> list[Question]:
    questions = []
    for task, ranking in zip(_TASKS, rankings, strict=True):
        gold, neutral = most_similar(ranking, task.query(anchor), other_embedders)
        if len(gold) < MIN_GOLD:
            return []
        questions.append(
            Question(
                task.kind,
                subject=anchor,
                anchor=task.anchor(anchor),
                gold=[Span.of(unit) for unit in gold],
                neutral=[Span.of(unit) for unit in neutral],
                is_ranked=True,
            )
        )
    return questions


def rank(units: Sequence[Unit], cosines: np.ndarray, anchor: Unit) -> Similar:
    order = [n for n in np.argsort(-cosines, kind="stable") if units[n] is not anchor]
    median = np.median(cosines[order])
    close = [units[n] for n in order[:TOP] if cosines[n] >= median + CLOSE * (1 - median)]
    # Embedders rank a one-liner or a constructor high for the names in it, where a reader sees no like purpose.
    clear = [unit for unit in close if unit.function.role == "plain" and not unit.trivial and not unit.duplicate]
    return Similar([units[n] for n in order[:RERANKED]], clear)


def most_similar(ranking: Similar, query: str, others: Sequence[Embedder]) -> tuple[list[Unit], list[Unit]]:
    """Return the gold and the neutral functions. The `others` rank the head again."""
    head = ranking.head
    tops = [head[:TOP]]
    for other in others:
        cosines = other.cosines(query, other.matrix([unit.text for unit in head]))
        tops.append([head[n] for n in np.argsort(-cosines, kind="stable")[:TOP]])
    gold = [unit for unit in ranking.clear if all(unit in top for top in tops)]
    return gold, [unit for unit in head if unit not in gold and any(unit in top for top in tops)]


def _fault(rankings: Collection[Similar], max_answer_characters: int) -> str | None:
    if any(len(ranking.clear) < MIN_GOLD for ranking in rankings):
        return "under 3 ordinary functions are clearly similar"
    too_long = any(sum(len(unit.text) for unit in ranking.head[:TOP]) > max_answer_characters for ranking in rankings)
    return "answer too long for the budget" if too_long else None
