"""CU_SA: the function that a removed docstring describes."""

from __future__ import annotations

import functools
import random
import re
from collections import Counter

from rapidfuzz import fuzz, process

from dataset_builder.languages.python.units import Unit, description_span
from dataset_builder.suites.longcodeu.context import Context, Span
from dataset_builder.suites.longcodeu.ledger import Ledger, Question
from lm_eval_longcode.core.splice import clean_doc, mask
from lm_eval_longcode.scoring.words import BM25, content_words
from lm_eval_longcode.suites.stored import AnchorRow

MIN_WORDS, MAX_WORDS = 10, 150
MIN_CONTENT_WORDS = 5
SHARED_RUN = 5  # words
SIMILAR = 75  # rapidfuzz ratio of two descriptions
WORST_RANK = 20  # a description that BM25 ranks lower has too little to do with its code
MAX_CHARACTERS = 4500
TRIED = 40


@functools.lru_cache(maxsize=16384)
def _description(unit: Unit) -> str:
    return mask(clean_doc(unit.file.data[slice(*description_span(unit))].decode()), unit.name)


@functools.lru_cache(maxsize=16384)
def _bag(unit: Unit) -> Counter[str]:
    return Counter(content_words(unit.text))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _has_useful_description(unit: Unit) -> bool:
    text = _description(unit)
    sized = MIN_WORDS <= len(text.split()) <= MAX_WORDS and len(unit.text) <= MAX_CHARACTERS
    return sized and len(set(content_words(text))) >= MIN_CONTENT_WORDS


def _fault(context: Context, unit: Unit, context_words: str) -> str | None:
    text = _description(unit)
    words = _words(text)
    runs = (" ".join(words[n : n + SHARED_RUN]) for n in range(len(words) - SHARED_RUN + 1))
    if any(f" {run} " in context_words for run in runs):
        return "description shares 5 words in a row with the context"
    if not unit.name.isalpha() and unit.name.lower() in text.lower():
        return "description holds the name"
    others = [_description(other) for other in context.units if other is not unit]
    if process.extractOne(text, others, scorer=fuzz.ratio, score_cutoff=SIMILAR):
        return "description is not unique"
    return context.twin_fault(unit)


def ask(context: Context, ledger: Ledger, rng: random.Random) -> list[Question]:
    """A question is hard if BM25 does not rank its function first."""
    documented = set(context.corpus.anchors)
    units = [u for u in context.units if u in documented and ledger.is_new("cu_sa", u) and _has_useful_description(u)]
    index = BM25([_bag(unit) for unit in context.units])
    ranks = {
        unit: index.rank(_description(unit)).index(context.units.index(unit))
        for unit in rng.sample(units, min(TRIED, len(units)))
    }
    context_text = " ".join(f"{file.path} {text}" for file, text in context.texts.items())
    context_words = f" {' '.join(_words(context_text))} "

    def cost(unit: Unit) -> tuple[bool, int]:
        is_off_balance = (ranks[unit] > 0) != ledger.wants_hard("cu_sa")
        penalty = ledger.count_at_depth("cu_sa", context.rough_depth([Span.of(unit)]))
        if ranks[unit] == 1:  # Second place is so near to first that another tokeniser would swap them.
            penalty += 2
        return is_off_balance, penalty

    for unit in sorted(ranks, key=cost):
        is_hard = ranks[unit] > 0
        if ranks[unit] >= WORST_RANK or not ledger.keeps_balance("cu_sa", is_hard):
            continue
        if fault := _fault(context, unit, context_words):
            ledger.drop("cu_sa", fault)
            continue
        anchor = AnchorRow(path=unit.file.path, name=unit.name, span=description_span(unit))
        return [Question("cu_sa", subject=unit, anchor=anchor, gold=[Span.of(unit)], is_hard=is_hard)]
    ledger.drop("cu_sa", "no usable description")
    return []
