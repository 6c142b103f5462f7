"""What a run learns of a server's limits: how many requests it can hold at once, and whether it is up."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(eq=False)
class Slot:
    """A request's place among those in flight."""

    most_in_flight: int = 1  # while it was there, itself included


class Gate:
    """Lets a number of requests through at once. It halves when the server is short of room, and grows back."""

    def __init__(self, limit: int) -> None:
        self.limit = self._most = limit
        self._successes = 0  # since the limit last changed
        self._slots: list[Slot] = []
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def enter(self) -> Iterator[Slot]:
        slot = Slot()
        with self._changed:
            self._changed.wait_for(lambda: len(self._slots) < self.limit)
            self._slots.append(slot)
            for other in self._slots:
                other.most_in_flight = max(other.most_in_flight, len(self._slots))
        try:
            yield slot
        finally:
            with self._changed:
                self._slots.remove(slot)
                self._changed.notify_all()

    def narrow(self, crowded: Slot) -> None:
        """Allow half as many as were in flight with a request that failed for lack of room."""
        with self._changed:
            self.limit = max(1, min(self.limit, crowded.most_in_flight // 2))
            self._successes = 0

    def widen(self) -> None:
        """Note a success. After as many of them as may be in flight, allow one more."""
        with self._changed:
            self._successes += 1
            if self.limit < self._most and self._successes >= self.limit:
                self.limit += 1
                self._successes = 0
                self._changed.notify_all()


class Outage:
    """Times a spell in which the server gives no sign of life."""

    def __init__(self) -> None:
        self._since: float | None = None

    def end(self) -> None:
        self._since = None

    def has_lasted(self, seconds: float) -> bool:
        """Note another failure, and tell whether the first of the spell was that long ago."""
        since = self._since = self._since or time.monotonic()
        return time.monotonic() - since > seconds
