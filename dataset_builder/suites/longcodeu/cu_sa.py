"""CU_SA: the function that a removed docstring describes."""

import functools
import random
from collections import Counter

from dataset_builder.languages.python.units import Unit, description_span
from dataset_builder.suites.choosing import DescriptionFilter, has_match, word_runs
from dataset_builder.suites.longcodeu.context import Context, Span
from dataset_builder.suites.longcodeu.ledger import Ledger, Question
from lm_eval_longcode.core.layout import clean_doc, mask
from lm_eval_longcode.scoring.words import BM25, content_words
from lm_eval_longcode.suites.stored import AnchorRow

DESCRIPTIONS = DescriptionFilter(min_words=10, max_words=150, min_content_words=5, like_ratio=75, worst_rank=20)
MAX_CHARACTERS = 4500
TRIED = 40


@functools.lru_cache(maxsize=16384)
def _description(unit: Unit) -> str:
    return mask(clean_doc(unit.file.data[slice(*description_span(unit.function, unit.file.data))].decode()), unit.name)


@functools.lru_cache(maxsize=16384)
def _bag(unit: Unit) -> Counter[str]:
    return Counter(content_words(unit.text))


def _has_useful_description(unit: Unit) -> bool:
    return len(unit.text) <= MAX_CHARACTERS and DESCRIPTIONS.has_size(_description(unit))


def _fault(context: Context, unit: Unit) -> str | None:
    text = _description(unit)
    if not unit.name.isalpha() and unit.name.lower() in text.lower():
        return "description holds the name"
    if has_match(text, (_description(other) for other in context.units if other is not unit), DESCRIPTIONS.like_ratio):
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
    runs = word_runs(" ".join(f"{file.path} {text}" for file, text in context.texts.items()))

    def cost(unit: Unit) -> tuple[bool, int]:
        is_off_balance = (ranks[unit] > 0) != ledger.wants_hard("cu_sa")
        penalty = ledger.count_at_depth("cu_sa", context.rough_depth([Span.of(unit)]))
        if ranks[unit] == 1:  # Second place is so near to first that another tokeniser would swap them.
            penalty += 2
        return is_off_balance, penalty

    for unit in sorted(ranks, key=cost):
        is_hard = ranks[unit] > 0
        if not ledger.keeps_balance("cu_sa", is_hard):
            continue
        if fault := DESCRIPTIONS.fault(_description(unit), runs, ranks[unit]) or _fault(context, unit):
            ledger.drop("cu_sa", fault)
            continue
        anchor = AnchorRow(path=unit.file.path, name=unit.name, span=description_span(unit.function, unit.file.data))
        return [Question("cu_sa", subject=unit, anchor=anchor, gold=[Span.of(unit)], is_hard=is_hard)]
    ledger.drop("cu_sa", "no usable description")
    return []
