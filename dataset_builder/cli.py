"""The `longcode-builder` command."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lm_eval_longcode.commands.common import dispatch

COMMANDS = ("build", "audit", "export", "push")


def main(argv: Sequence[str] | None = None) -> int:
    about = "Make, check and publish long-code datasets."
    with _exiting_cleanly():
        return dispatch("longcode-builder", about, "dataset_builder.commands", COMMANDS, argv)


@contextmanager
def _exiting_cleanly() -> Iterator[None]:
    """Turn a request to terminate into an exception, so that servers are stopped and scratch copies removed."""

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # A second one must not cut the clean-up short.
        raise SystemExit(128 + number)

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    # `nohup` has set SIGHUP to be ignored, and that stands.
    handled = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]
    for number in handled:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
