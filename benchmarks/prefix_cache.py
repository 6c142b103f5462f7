"""A model of an engine's prefix cache."""

from __future__ import annotations

from collections.abc import Iterable


def prefill_ratio(sent: Iterable[tuple[str, int, int]], capacity: int = 4) -> float:
    """Prompt tokens over tokens to prefill, where the cache keeps the `capacity` contexts used last.

    Each request is its context's id, the context's tokens and the whole prompt's.
    """
    cached: list[str] = []
    total = prefill = 0
    for context, shared, tokens in sent:
        total += tokens
        prefill += tokens - shared * (context in cached)
        cached = [*(other for other in cached if other != context), context][-capacity:]
    return total / prefill
