"""Tries a download again when a package registry or the Hub is busy."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

T = TypeVar("T")
log = logging.getLogger("lm_eval.longcode")
LONGEST_WAIT = 300  # seconds, whatever the server asks for


def status_of(error: BaseException) -> int:
    """Return the HTTP status that caused an error, or 0 if no answer came."""
    return getattr(_response_of(error), "status_code", None) or 0


def cause_of(error: BaseException) -> str:
    """The error's own text holds the server's address, which may hold a password."""
    return f"HTTP {status_of(error)}" if status_of(error) else type(error).__name__


def is_busy(error: BaseException) -> bool:
    return status_of(error) == 429 or status_of(error) >= 500


def with_retries(call: Callable[[], T], waits: Sequence[float], is_temporary: Callable[[BaseException], bool]) -> T:
    """Call again after each of `waits`, or after the time in the server's `Retry-After`."""

    def wait(state: RetryCallState) -> float:
        response = _response_of(state.outcome.exception() if state.outcome else None)
        try:
            return min(Retry().parse_retry_after(getattr(response, "headers", {}).get("Retry-After", "")), LONGEST_WAIT)
        except InvalidHeader:
            return waits[min(state.attempt_number, len(waits)) - 1]

    return Retrying(
        retry=retry_if_exception(is_temporary),
        stop=stop_after_attempt(len(waits) + 1),
        wait=wait,
        before_sleep=lambda state: log.warning("A download failed; trying again in %.0f s.", state.upcoming_sleep),
        reraise=True,
    )(call)


def _response_of(error: BaseException | None) -> Any:
    response = getattr(error, "response", None)
    return getattr(getattr(error, "__cause__", None), "response", None) if response is None else response
