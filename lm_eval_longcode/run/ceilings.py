"""Finds a server's hidden window: a count of tokens that it gives for prompts of different sizes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

MIN_WINDOW = 1024  # no server cuts a prompt that is shorter
CEILING_SLACK = 4  # tokens by which the counts of prompts that were cut alike may differ
_NEARBY = [step for step in range(-32, 33) if abs(step) > CEILING_SLACK]
_DIFFERENT_SIZE = 24  # tokens


class Counted(NamedTuple):
    size: int  # our figure for a prompt's tokens
    counted: int  # the server's
    budget: int


def find_ceilings(prompts: Sequence[Counted], window: int | None) -> Iterator[int]:
    """Yield such counts, less the coincidences that a large run is sure to have."""
    by_count = defaultdict(list)
    highest_by_budget: Counter[int] = Counter()
    for prompt in prompts:
        by_count[prompt.counted].append(prompt)
        highest_by_budget[prompt.budget] = max(highest_by_budget[prompt.budget], prompt.counted)
    for count, alike in by_count.items():
        sizes = {prompt.size for prompt in alike}
        if count < MIN_WINDOW or sizes == {count}:
            continue
        spread = max(sizes) - min(sizes)
        stands_out = len(sizes) > sum(len(by_count.get(count + step, ())) for step in _NEARBY)
        # Some servers cut a prompt to the window less its budget, so a smaller budget may get a higher count.
        budget = min(prompt.budget for prompt in alike)
        highest = max(top for other_budget, top in highest_by_budget.items() if other_budget >= budget)
        filling = [prompt for prompt in alike if _is_window(count, window) or _is_window(count + prompt.budget, window)]
        if highest > count + CEILING_SLACK:  # as when a server cuts an over-long prompt to half its window
            is_ceiling = stands_out and len(sizes) >= 3 and spread > 0.25 * count
        elif spread < _DIFFERENT_SIZE:
            is_ceiling = any(prompt.size > count for prompt in filling)
        else:
            is_common = 4 * len(alike) >= len(prompts)
            is_ceiling = bool(filling) or is_common or (stands_out and (len(sizes) >= 3 or spread > 0.15 * count))
        if is_ceiling:
            yield count


def _is_window(tokens: int, window: int | None) -> bool:
    """Tell whether a count is the known window or a power of two, or one less."""
    return any(size == window or size.bit_count() == 1 for size in (tokens, tokens + 1))
