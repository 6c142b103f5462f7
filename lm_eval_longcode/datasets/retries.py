"""The one policy by which downloads and requests to models are tried again."""

import logging
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

T = TypeVar("T")
log = logging.getLogger("lm_eval.longcode")
FIRST_WAIT = 1.0  # seconds; each further wait is twice as long
LONGEST_WAIT, RATE_LIMIT_WAIT = 30, 300  # times FIRST_WAIT: for one try, and for a rate limit in all


def status_of(error: BaseException | None) -> int:
    """Return the HTTP status that caused an error, or 0 if no answer came."""
    return getattr(_response_of(error), "status_code", None) or 0


def cause_of(error: BaseException) -> str:
    """The error's own text holds the server's address, which may hold a password."""
    return f"HTTP {status_of(error)}" if status_of(error) else type(error).__name__


def is_busy(error: BaseException) -> bool:
    return status_of(error) == 429 or status_of(error) >= 500


def retry(
    call: Callable[[], T],
    is_temporary: Callable[[BaseException], bool],
    tries: int = 3,
    is_patient: bool = True,
    stopped: threading.Event | None = None,
) -> T:
    """Call again after a wait, or after the server's `Retry-After`. If patient, a 429 uses up none of the tries."""
    failures = 0

    def wait(state: RetryCallState) -> float:
        asked = getattr(_response_of(_error_of(state)), "headers", {}).get("Retry-After", "")
        try:
            return min(
                max(FIRST_WAIT, Retry().parse_retry_after(asked.partition(".")[0])), RATE_LIMIT_WAIT * FIRST_WAIT
            )
        except InvalidHeader:
            return FIRST_WAIT * min(1 << (state.attempt_number - 1), LONGEST_WAIT)

    def stop(state: RetryCallState) -> bool:
        nonlocal failures
        if is_patient and status_of(_error_of(state)) == 429:
            return state.idle_for >= RATE_LIMIT_WAIT * FIRST_WAIT
        failures += 1
        return failures >= tries

    def sleep(seconds: float) -> None:
        if seconds > LONGEST_WAIT / 2:
            log.warning("A server is busy, so the next try comes in %.0f s.", seconds)
        (stopped or threading.Event()).wait(seconds)

    return Retrying(retry=retry_if_exception(is_temporary), stop=stop, wait=wait, sleep=sleep, reraise=True)(call)


def _error_of(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _response_of(error: BaseException | None) -> Any:
    response = getattr(error, "response", None)
    return getattr(getattr(error, "__cause__", None), "response", None) if response is None else response
