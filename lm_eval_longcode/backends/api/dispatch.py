"""Sends requests side by side, in an order that lets a server's prefix cache pay for each context once."""

import itertools
import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from lm_eval_longcode.core.exchange import Reply, Request

GRACE_SECONDS = 10  # for the replies in flight when a run stops


@dataclass
class _Group:
    rank: int  # of its replica
    number: int  # among that replica's groups
    unsent: deque[int]
    warm: bool  # the server has read its context
    started: bool = False  # the request that is to warm it is in flight


_Done = queue.SimpleQueue[tuple[_Group, int, Reply | BaseException]]


def dispatch(
    requests: Sequence[Request],
    prepare: Callable[[Request], Callable[[], Reply]],
    concurrency: int,
    *,
    ranks: Sequence[int] = (),
    warm: Collection[str] = (),
    allows: Callable[[Request, Iterable[Request]], bool] = lambda request, in_flight: True,
    on_stop: Callable[[], None] = lambda: None,
) -> Iterator[tuple[int, Reply]]:
    """Yield each request's index and reply. A context's requests go one at a time until one has succeeded.

    That does not hold for a group that is `warm`. `allows` may hold a request back while others are in flight.
    `prepare` runs in this thread, and what it returns in another. Only a few contexts are open on a replica at once,
    or it would drop one from its cache before the rest of its questions came. If anything raises, Ctrl-C included,
    the replies that are already paid for are awaited briefly and yielded first.
    """
    ranks = ranks or [0] * len(requests)
    waiting: dict[int, list[_Group]] = {rank: [] for rank in ranks}
    for key, run in itertools.groupby(range(len(requests)), key=lambda index: requests[index].group or index):
        indices = deque(run)
        rank = ranks[indices[0]]
        waiting[rank].append(_Group(rank, len(waiting[rank]), indices, key in warm))
    open_contexts = max(2, concurrency // max(1, len(waiting)) // 5)
    done = _Done()

    def work(group: _Group, index: int, send: Callable[[], Reply]) -> None:
        try:
            done.put((group, index, send()))
        except BaseException as error:
            done.put((group, index, error))

    in_flight: dict[int, Request] = {}
    try:
        while any(waiting.values()) or in_flight:
            busy = Counter(ranks[index] for index in in_flight)
            ready = (_next_group(waiting[rank], open_contexts) for rank in sorted(waiting, key=busy.__getitem__))
            group = next(filter(None, ready), None) if len(in_flight) < concurrency else None
            # A reply that is back is saved before anything more is sent.
            if group is not None and done.empty() and allows(requests[group.unsent[0]], in_flight.values()):
                index = group.unsent.popleft()
                group.started = True
                if not group.unsent:
                    waiting[group.rank].remove(group)
                # A daemon, since the threads of `concurrent.futures` would hold up the end of a run that was stopped.
                threading.Thread(target=work, args=(group, index, prepare(requests[index])), daemon=True).start()
                in_flight[index] = requests[index]
                continue
            group, index, outcome = done.get()
            del in_flight[index]
            if isinstance(outcome, BaseException):
                raise outcome
            group.warm |= not outcome.failure
            group.started = False
            yield index, outcome
    except (Exception, KeyboardInterrupt):
        on_stop()
        yield from _await_replies(done, len(in_flight))
        raise
    finally:
        on_stop()


def _next_group(waiting: Sequence[_Group], open_contexts: int) -> _Group | None:
    for group in waiting:
        if group.number >= waiting[0].number + open_contexts:
            break
        if group.warm or not group.started:
            return group
    return None


def _await_replies(done: _Done, in_flight: int) -> Iterator[tuple[int, Reply]]:
    deadline = time.monotonic() + GRACE_SECONDS
    for _ in range(in_flight):
        try:
            _, index, outcome = done.get(timeout=max(0, deadline - time.monotonic()))
        except queue.Empty:
            return
        if isinstance(outcome, Reply) and not outcome.failure:
            yield index, outcome
