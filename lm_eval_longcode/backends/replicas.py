"""Deals requests to a model's data-parallel replicas, each of which has a prefix cache of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from lm_eval_longcode.core.exchange import Request


class Replicas:
    """Keeps a context's questions, and an episode's turns, on one replica. New ones go to the least loaded."""

    def __init__(self, count: int) -> None:
        self._loads = [0] * count  # the characters that each has had to read
        self._ranks: dict[str, int] = {}
        self._read: dict[str, int] = {}  # the characters of each prefix that its replica has in its cache

    def deal(self, requests: Sequence[Request]) -> list[int]:
        """Return the rank of each request's replica."""
        parts = defaultdict(list)
        for index, request in enumerate(requests):
            parts[request.prefix or index].append(index)
        work = {key: sum(self._unread(requests[index]) for index in indices) for key, indices in parts.items()}
        ranks = [0] * len(requests)
        # Those that have a replica go first, and then the largest, so that the small ones even out the loads.
        for key in sorted(parts, key=lambda key: (key not in self._ranks, -work[key])):
            rank = self._loads.index(min(self._loads))
            if isinstance(key, str):
                rank = self._ranks.setdefault(key, rank)
            self._loads[rank] += work[key]
            for index in parts[key]:
                ranks[index] = rank
        return ranks

    def _unread(self, request: Request) -> int:
        prefix, characters = request.prefix, request.characters
        if prefix is None:
            return characters
        read, self._read[prefix] = self._read.get(prefix, 0), characters - request.unshared
        return max(0, characters - read)
