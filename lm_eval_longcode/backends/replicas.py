"""Deals requests to a model's data-parallel replicas, each of which has a prefix cache of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from lm_eval_longcode.core.exchange import Request


class Replicas:
    """Keeps a context's questions, and an episode's turns, on one replica. New ones go to the least loaded."""

    def __init__(self, count: int) -> None:
        self._loads = [0.0] * count  # the characters that each has had to read
        self._ranks: dict[str, int] = {}
        self._contexts: dict[str, int] = {}  # the characters of each that its replica has read
        self._episodes: dict[str, int] = {}

    def deal(self, requests: Sequence[Request]) -> list[int]:
        """Return the rank of each request's replica."""
        parts = defaultdict(list)
        for index, request in enumerate(requests):
            parts[request.prefix or index].append(index)
        # A first turn does not show how long its episode will grow, so each is expected to be as the earlier ones.
        usual_episode = fmean(self._episodes.values() or [1])
        work = {key: sum(self._unread(requests[index]) for index in indices) for key, indices in parts.items()}
        expected = work | dict.fromkeys(self._episodes.keys() - self._ranks.keys(), usual_episode)
        ranks, loads = [0] * len(requests), list(self._loads)
        # Those that have a replica go first, and then the largest, so that the small ones even out the loads.
        for key in sorted(parts, key=lambda key: (key not in self._ranks, -expected[key])):
            rank = loads.index(min(loads))
            if isinstance(key, str):
                rank = self._ranks.setdefault(key, rank)
            loads[rank] += expected[key]
            self._loads[rank] += work[key]
            for index in parts[key]:
                ranks[index] = rank
        return ranks

    def _unread(self, request: Request) -> int:
        prefix, characters = request.prefix, request.characters
        if prefix is None:
            return characters
        read = self._episodes if request.continues else self._contexts
        before, read[prefix] = read.get(prefix, 0), characters - request.unshared
        return max(0, characters - before)
