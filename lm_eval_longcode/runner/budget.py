"""What a sum of money buys: which suites, subsets and lengths, and how precise their scores will be."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scipy import special

from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.datasets import Entry
from lm_eval_longcode.datasets.subsets import quick_ids
from lm_eval_longcode.runner.bill import Prices
from lm_eval_longcode.runner.planning import Cell, Limits, PromptSize, fits, plan

# The parts of the variance of a sample's score that go with its project, with its question at every length, and with
# the sample alone. They are those of a model in the middle of the scale; docs/planning.md compares them with real runs.
_PROJECT_VARIANCE = 0.008
_QUESTION_VARIANCE = 0.07
_SAMPLE_VARIANCE = 0.07


class Offer(NamedTuple):
    """One way to run some tasks of one suite."""

    group: str
    subset: str
    lengths: tuple[str, ...]
    samples: int  # those that fit the window
    low: float  # the cost with no replies and short episodes
    high: float  # with whole reply budgets and long episodes
    margin: float | None  # half the width of the 95% interval to expect


def offers(sizes: Sequence[PromptSize], subsets: Sequence[str], limits: Limits, prices: Prices) -> list[list[Offer]]:
    """Return each suite's offers, the best first: that which reaches the longest length, with the most samples."""
    groups = defaultdict(list)
    for size in sizes:
        if fits(size, limits):
            groups[size.task.selection.task.group].append(size)
    return [list(_offers_of_group(of_group, subsets, limits, prices)) for of_group in groups.values()]


def _offers_of_group(
    sizes: Sequence[PromptSize], subsets: Sequence[str], limits: Limits, prices: Prices
) -> Iterator[Offer]:
    task = sizes[0].task.selection.task
    for longest in sorted({_window(size) for size in sizes}, reverse=True):
        for subset in ["full"] if task.official else subsets:
            taken = [size for size in sizes if _window(size) <= longest and (subset == "full" or _is_quick(size))]
            if not taken:
                continue
            entries = [size.entry for size in taken]
            present = {entry.length for entry in entries}
            total = sum(plan(taken, limits).values(), Cell())
            yield Offer(
                group=task.group,
                subset=subset,
                lengths=tuple(length for length in WINDOWS if length in present),
                samples=len(taken),
                low=total.low.cost(prices),
                high=total.high.cost(prices),
                margin=None if task.kind.suite.is_likelihood else expected_margin(entries),
            )


def _window(size: PromptSize) -> int:
    return WINDOWS.get(size.entry.length or "", 0)


def _is_quick(size: PromptSize) -> bool:
    selection = size.task.selection
    return size.entry.id in quick_ids(selection.dataset, selection.task.kind.suite)


def spend(budget: float, suites: Sequence[Sequence[Offer]]) -> list[Offer]:
    """Buy, suite by suite, the best offer whose highest cost is within what is left."""
    bought: list[Offer] = []
    for of_suite in suites:
        left = budget - sum(offer.high for offer in bought)
        bought += [offer for offer in of_suite if offer.high <= left][:1]
    return bought


def expected_margin(entries: Sequence[Entry]) -> float | None:
    """Return about half the width of the interval that a report will give the mean score of these samples."""
    projects = Counter(entry.repo for entry in entries)
    questions = Counter(entry.question_id or entry.id for entry in entries)
    clusters = len(projects) if len(projects) > 1 else len(questions)
    if clusters < 3:
        return None
    variance = _QUESTION_VARIANCE * sum(count**2 for count in questions.values()) + _SAMPLE_VARIANCE * len(entries)
    if len(projects) > 1:
        variance += _PROJECT_VARIANCE * sum(count**2 for count in projects.values())
    return float(special.stdtrit(clusters - 1, 0.975)) * math.sqrt(variance) / len(entries)
