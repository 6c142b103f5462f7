"""The `quick` subset: a seventh of a suite's samples, chosen from their entries alone.

Published numbers depend on this choice, so it may not change. A test holds its result for each release.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.sample import WINDOWS, Entry
from lm_eval_longcode.datasets.dataset import Dataset
from lm_eval_longcode.suites import Suite, kinds_of

_ONE_IN = 7
_DEPTH_BINS = 5
_LONGEST_SHARED_WINDOW = WINDOWS["128k"]  # Only some of a ladder's questions go on above it.

Traits = Counter[Hashable]


class _Block(NamedTuple):
    """Samples that are taken or left together, so that ladders stay whole and questions still share their context."""

    ids: frozenset[str]
    traits: Traits  # how many of its questions have each task, depth, length and project


@functools.lru_cache(maxsize=8)
def quick_ids(dataset: Dataset, suite: Suite) -> frozenset[str]:
    """Return the ids of a seventh of the blocks of each language and length: those most like the whole suite."""
    if (stored := getattr(dataset, "quick_ids", None)) is not None:  # An export may lack some of the suite's tasks.
        return frozenset(stored)
    strata = _blocks_by_stratum(entry for kind in kinds_of(suite) for entry in dataset.entries(kind.name))
    chosen = [blocks[: max(1, round(len(blocks) / _ONE_IN))] for blocks in strata]
    # For each trait, seven times its count in the subset, less its count in the whole suite.
    excess: Traits = Counter()
    for blocks, taken in zip(strata, chosen, strict=True):
        for block in blocks:
            excess.subtract(block.traits)
        for block in taken:
            _add(excess, block, _ONE_IN)
    has_changed = True
    while has_changed:
        has_changed = False
        for blocks, taken in zip(strata, chosen, strict=True):
            has_changed |= _swap_in_better_blocks(taken, blocks, excess)
    return frozenset(sample_id for taken in chosen for block in taken for sample_id in block.ids)


def _blocks_by_stratum(entries: Iterable[Entry]) -> list[list[_Block]]:
    """A block is the questions of one long context, at all their lengths; or one episode of an agent."""
    questions = defaultdict(list)
    for entry in entries:
        questions[entry.question_id or entry.id].append(entry)
    strata: dict[tuple[str, int], dict[str, list[list[Entry]]]] = defaultdict(lambda: defaultdict(list))
    for samples in questions.values():
        top = max(samples, key=lambda entry: (_window(entry) <= _LONGEST_SHARED_WINDOW, _window(entry)))
        samples.sort(key=lambda entry: entry is not top)
        strata[top.language, _window(top)][top.context_id if top.length else top.id].append(samples)
    return [[_block(strata[key][name]) for name in sorted(strata[key], key=text_hash)] for key in sorted(strata)]


def _window(entry: Entry) -> int:
    return WINDOWS[entry.length] if entry.length else 0


def _block(questions: list[list[Entry]]) -> _Block:
    traits: Traits = Counter()
    for samples in questions:
        top = samples[0]
        traits["project", top.repo] += 1
        traits["task", top.kind, top.length] += 2  # Tasks weigh most, since a score is their plain mean.
        traits["task", top.kind, top.language] += 1
        traits["longest", max(map(_window, samples)), top.language] += 1
        if top.depth is not None:
            traits["depth", min(_DEPTH_BINS - 1, int(top.depth * _DEPTH_BINS)), top.length] += 1
    return _Block(frozenset(entry.id for samples in questions for entry in samples), traits)


def _swap_in_better_blocks(taken: list[_Block], blocks: list[_Block], excess: Traits) -> bool:
    """Put in each place the block that leaves the least sum of squared excesses. Return whether any changed."""

    def added_squares(block: _Block) -> int:
        return sum(count * (2 * excess[trait] + _ONE_IN * count) for trait, count in block.traits.items())

    before = list(taken)
    for place, current in enumerate(before):
        _add(excess, current, -_ONE_IN)
        taken_ids = {block.ids for block in taken}
        taken[place] = min([current, *(block for block in blocks if block.ids not in taken_ids)], key=added_squares)
        _add(excess, taken[place], _ONE_IN)
    return taken != before


def _add(excess: Traits, block: _Block, times: int) -> None:
    for trait, count in block.traits.items():
        excess[trait] += times * count
