"""Pairs a reply's functions with the gold ones."""

import functools
import heapq
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz

from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.scoring.code_bleu import code_bleu
from lm_eval_longcode.scoring.functions import FunctionText, find_functions, is_signature
from lm_eval_longcode.scoring.grades import Gold, Mark

_COMPARED_CHARACTERS = 4000  # of a function, which decide the namesake that it resembles
_IDENTICAL = 101.0  # more than any similarity

# A gold item. In the official data it may hold several definitions of one name, and the best match counts.
_GoldFunction = list[str]


class _Pair(NamedTuple):
    credit: float
    predicted_index: int
    gold_index: int
    definition: str


def match_functions(predicted: Sequence[FunctionText], gold: Gold) -> list[Mark]:
    """Pair functions by name. A pair's credit is its CodeBLEU. A neutral item is a source, or a bare name."""
    gold_by_name, out_of_reach = _read_gold(gold, {function.source: function for function in predicted})

    @functools.cache
    def neutral_texts(name: str) -> list[str]:
        sources = (item for item in gold.neutral if name in item)
        texts = [function.text for item in sources for function in find_functions(item) if function.name == name]
        return [*texts, ""] if name in gold.neutral else texts

    @functools.cache
    def is_neutral(name: str, text: str) -> bool:
        if name == gold.anchor_name and (name not in gold_by_name or is_signature(text)):
            return True
        if not neutral_texts(name):
            return False
        if name not in gold_by_name:
            return True
        gold_texts = [definition for function in gold_by_name[name] for definition in function]
        return _similarity(text, neutral_texts(name)) > _similarity(text, gold_texts)

    namesakes: defaultdict[str, list[str]] = defaultdict(list)
    unpaired = []
    for function in predicted:
        if is_neutral(function.name, function.text):
            unpaired.append(Mark(function.name, "neutral", predicted=function.text))
        elif function.name in gold_by_name:
            namesakes[function.name].append(function.text)
        else:
            unpaired.append(Mark(function.name, "extra", predicted=function.text))
    marks, likeness = [], gold.likeness or code_bleu
    for name, functions in gold_by_name.items():
        marks += _pair_namesakes(name, namesakes[name], functions, name == gold.anchor_name, likeness)
    return marks + out_of_reach + unpaired


def _read_gold(gold: Gold, known: Mapping[str, FunctionText]) -> tuple[dict[str, list[_GoldFunction]], list[Mark]]:
    """Return the gold functions by name, and the marks of those that no reply can earn.

    Official gold can name the anchor of which the question shows only the signature. It has no source to copy.
    `known` holds functions that were read already, by their source.
    """
    by_name: dict[str, list[_GoldFunction]] = {}
    out_of_reach = []
    for item in gold.items:
        functions = [known[item]] if item in known else find_functions(item.replace("\r\n", "\n"))
        if not functions:
            raise LongcodeError(f"Gold for this task is each function's source, from `def` on, not {item[:60]!r}.")
        name = functions[0].name
        definitions = [function.text for function in functions]
        if name == gold.anchor_name and all(map(is_signature, definitions)):
            out_of_reach.append(Mark(name, "missed", gold=definitions[0]))
        else:
            by_name.setdefault(name, []).append(definitions)
    return by_name, out_of_reach


def _similarity(text: str, others: Sequence[str]) -> float:
    if text in others:
        return _IDENTICAL
    return max(fuzz.ratio(text[:_COMPARED_CHARACTERS], other[:_COMPARED_CHARACTERS]) for other in others)


def _pair_namesakes(
    name: str, texts: list[str], gold: list[_GoldFunction], is_anchor: bool, likeness: Callable[[str, str], float]
) -> list[Mark]:
    """Pair the functions of one name by best match. Each side is used once."""
    pairs = []
    for gold_index, function in enumerate(gold):
        for index in _most_similar(texts, function, len(gold)):
            credit, definition = max((likeness(texts[index], other), other) for other in function)
            pairs.append(_Pair(credit, index, gold_index, definition))
    marks = []
    paired = set()
    paired_gold = set()
    for pair in sorted(pairs, reverse=True):
        if pair.predicted_index not in paired and pair.gold_index not in paired_gold:
            marks.append(Mark(name, "matched", pair.credit, texts[pair.predicted_index], pair.definition))
            paired.add(pair.predicted_index)
            paired_gold.add(pair.gold_index)
    for gold_index, function in enumerate(gold):
        if gold_index not in paired_gold:
            marks.append(Mark(name, "missed", gold=function[0]))
    left_over = [text for index, text in enumerate(texts) if index not in paired]
    if is_anchor and left_over:  # The anchor was quoted beside its namesake.
        marks.append(Mark(name, "neutral", predicted=left_over.pop(0)))
    return marks + [Mark(name, "extra", predicted=text) for text in left_over]


def _most_similar(texts: Sequence[str], definitions: Sequence[str], count: int) -> Sequence[int]:
    """Return the indices of the `count` texts that are worth the cost of CodeBLEU."""
    if len(texts) <= count:
        return range(len(texts))
    similarity = {text: _similarity(text, definitions) for text in set(texts)}
    return heapq.nlargest(count, range(len(texts)), key=lambda index: similarity[texts[index]])
