"""Deals requests to a model's data-parallel replicas, each of which has a prefix cache of its own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TypeVar

from lm_eval_longcode.core.exchange import Request

Key = TypeVar("Key")


def spread(sizes: Mapping[Key, float], loads: Sequence[float]) -> dict[Key, int]:
    """Give each piece of work the least loaded rank. The largest go first, so that the small ones even the loads."""
    ranks, loads = {}, list(loads)
    for key in sorted(sizes, key=lambda key: -sizes[key]):
        ranks[key] = loads.index(min(loads))
        loads[ranks[key]] += sizes[key]
    return ranks


class Replicas:
    """Keeps a context's questions, and an episode's turns, on one replica. New ones go to the least loaded."""

    def __init__(self, count: int) -> None:
        self._loads = [0.0] * count  # the characters that each has had to read
        self._ranks: dict[str | int, int] = {}
        self._contexts: dict[str, int] = {}  # the characters of each that its replica has read
        self._episodes: dict[str, int] = {}

    def deal(self, requests: Sequence[Request]) -> list[int]:
        """Return the rank of each request's replica."""
        # A first turn does not show how long its episode will grow, so each is expected to be as the earlier ones.
        usual_episode = fmean(self._episodes.values() or [1])
        keys = [request.prefix or index for index, request in enumerate(requests)]
        new: Counter[str | int] = Counter()
        for key, request in zip(keys, requests, strict=True):
            if key in self._ranks:
                self._loads[self._ranks[key]] += self._unread(request)
            else:
                new[key] += self._unread(request)
        expected = {key: usual_episode if key in self._episodes else new[key] for key in new}
        ranks = spread(expected, self._loads)
        for key, rank in ranks.items():
            self._loads[rank] += new[key]
        self._ranks |= {key: rank for key, rank in ranks.items() if isinstance(key, str)}
        return [ranks[key] if key in ranks else self._ranks[key] for key in keys]

    def _unread(self, request: Request) -> int:
        prefix, characters = request.prefix, request.characters
        if prefix is None:
            return characters
        read = self._episodes if request.continues else self._contexts
        before, read[prefix] = read.get(prefix, 0), characters - request.unshared
        return max(0, characters - before)
