"""Static analysis that is the same in every language: outlines, name resolution and the call graph."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def walk_hops(start: Iterable[T], neighbours: Callable[[T], Iterable[T]], hops: float = math.inf) -> dict[T, int]:
    """Return all that is within so many hops of `start`, nearest first, each with its distance."""
    distances = dict.fromkeys(start, 0)
    waiting = deque(distances)
    while waiting and distances[waiting[0]] < hops:
        near = waiting.popleft()
        for far in neighbours(near):
            if far not in distances:
                distances[far] = distances[near] + 1
                waiting.append(far)
    return distances
