"""Pairs a reply's functions with the gold ones."""

from __future__ import annotations

import functools
import heapq
from collections import defaultdict
from collections.abc import Sequence

from rapidfuzz import fuzz

from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.scoring.code_bleu import code_bleu
from lm_eval_longcode.scoring.functions import Function, find_functions

_COMPARED = 4000  # characters of a function that decide which namesake it resembles


def _likeness(text: str, others: Sequence[str]) -> float:
    return max(101.0 if text == other else fuzz.ratio(text[:_COMPARED], other[:_COMPARED]) for other in others)


def credit(said: Sequence[Function], gold: Sequence[str], neutral: Sequence[str]) -> tuple[float, int]:
    """The summed CodeBLEU of the pairs, and how many of the reply's functions count.

    A gold item may hold several definitions of one name; the best match is then taken.
    A neutral item is a function's source, or a bare name.
    """
    wanted: defaultdict[str, list[list[str]]] = defaultdict(list)
    for item in gold:
        forms = find_functions(item.replace("\r\n", "\n"))
        if not forms:
            raise LongcodeError(f"Gold for this task is each function's source, from `def` on, not {item[:60]!r}.")
        wanted[forms[0].name].append([form.text for form in forms])
    free: defaultdict[str, list[str]] = defaultdict(list)
    for item in neutral:
        for name, text, _ in find_functions(item) or [Function(item, "", "")]:
            free[name].append(text)

    @functools.cache
    def is_neutral(name: str, text: str) -> bool:
        if name not in free or name not in wanted:
            return name in free
        return _likeness(text, free[name]) > _likeness(text, [form for forms in wanted[name] for form in forms])

    counted: defaultdict[str, list[str]] = defaultdict(list)
    for name, text, _ in said:
        if not is_neutral(name, text):
            counted[name].append(text)
    total = sum(_pair(counted[name], items) for name, items in wanted.items())
    return total, sum(map(len, counted.values()))


def _pair(texts: list[str], items: list[list[str]]) -> float:
    """Namesakes pair by best match, and each side is used once."""
    scored = []
    for column, forms in enumerate(items):
        likeness = {text: _likeness(text, forms) for text in set(texts)}
        for row in heapq.nlargest(len(items), range(len(texts)), key=lambda r: likeness[texts[r]]):
            scored.append((max(code_bleu(texts[row], form) for form in forms), row, column))
    total, rows, columns = 0.0, set(), set()
    for value, row, column in sorted(scored, reverse=True):
        if row not in rows and column not in columns:
            total += value
            rows.add(row)
            columns.add(column)
    return total
