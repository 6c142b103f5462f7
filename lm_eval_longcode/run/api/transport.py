"""Tries a request until `classify` accepts or refuses it, and stops the run when no retry can help.

The harness's own client retries every refusal, ends the run on any error, and drops usage and tool calls.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.run.api.http import Client, ConnectionBroke, NeverConnected
from lm_eval_longcode.run.api.limits import Gate, Outage
from lm_eval_longcode.run.api.responses import Response, Sent, Verdict, classify
from lm_eval_longcode.run.api.streams import is_stream

DOWN_SECONDS = 15  # of refused connections, before the run stops
UNAVAILABLE_SECONDS = 40  # of nothing but 404, 502, 503 and broken connections that come at once
AT_ONCE_SECONDS = 5  # a slower failure may be of one long prompt, and not of the server
FIRST_WAIT, LONGEST_WAIT = 1.0, 60.0
RATE_LIMIT_WAITS = 300  # A request waits out rate limits for so many times FIRST_WAIT, in all.
NEEDS_RESPONSES_API = (
    "This model takes native tools together with reasoning only on OpenAI's Responses API. Use tool_protocol=text, "
    "or `--model litellm` with model=openai/responses/NAME, or add --gen_kwargs reasoning_effort=none."
)
_RESUME = "With --use_cache, a rerun goes on from here."


class Unavailable(LongcodeError):
    """The server takes connections and answers nothing, which may be true only of long prompts."""


class Attempt(NamedTuple):
    verdict: Verdict
    detail: str  # for the user, if the verdict is not `accept`


def failure_of(attempt: Attempt) -> Reply:
    if attempt.verdict.action == "filtered":
        return Reply(failure="error", detail=f"The content filter withheld the reply. {attempt.detail}", filtered=True)
    return Reply(failure="too_long" if attempt.verdict.action == "too_long" else "error", detail=attempt.detail)


class Transport:
    def __init__(
        self,
        client: Client,
        *,
        model: str,
        max_tries: int,
        concurrency: int,
        warn: Callable[[str], None],
        classify: Callable[[Response, Sent], Verdict] = classify,
    ) -> None:
        self.client, self._model, self._max_tries, self._concurrency = client, model, max_tries, concurrency
        self._warn, self._classify = warn, classify
        self._gate, self._outage = Gate(concurrency), Outage()
        self._longest_answered = 0
        self._shortest_rate_limited = float("inf")  # of the requests that waited in vain

    def post(self, payload: Mapping[str, Any], sent: Sent, stopped: threading.Event) -> Attempt:
        """Return the last try's outcome. Once `stopped` is set, no further try is made."""
        size = sent.tokens + sent.budget
        tries = waits = 0
        waited = 0.0
        while True:
            with self._gate.enter() as slot:
                if stopped.is_set():
                    return Attempt(Verdict("error"), "The run has stopped.")
                try:
                    outcome, asked_wait = self._try(payload, sent._replace(longest_answered=self._longest_answered))
                except NeverConnected as error:
                    outcome, asked_wait = None, None
                    if self._outage.has_lasted(DOWN_SECONDS):
                        raise LongcodeError(self._down(str(error))) from None
                if outcome and outcome.verdict.action == "crowded":
                    self._gate.narrow(slot)
            if outcome is None:
                wait = 2 * FIRST_WAIT
            elif outcome.verdict.action == "wait":
                wait = max(FIRST_WAIT, _backoff(waits) if asked_wait is None else min(asked_wait, LONGEST_WAIT))
                if waited >= self._rate_limit_patience(size):
                    self._shortest_rate_limited = min(self._shortest_rate_limited, size)
                    return Attempt(Verdict("error"), f"{outcome.detail} (Waited {waited:.0f} s for the rate limit.)")
                waits, waited = waits + 1, waited + wait
            elif outcome.verdict.action == "crowded" and slot.most_in_flight > 1:
                wait = FIRST_WAIT
                self._warn(
                    f"The server runs out of room when requests overlap, so fewer go at once for a while. Lower "
                    f"`num_concurrent` from {self._concurrency}, or give the server a larger cache."
                )
            elif outcome.verdict.action in ("retry", "crowded"):
                wait = _backoff(tries) if asked_wait is None else min(asked_wait, LONGEST_WAIT)
                tries += 1
                if tries >= self._max_tries:
                    return Attempt(Verdict("error"), self._after_last_try(outcome, tries))
            else:
                return outcome
            stopped.wait(wait)

    def _try(self, payload: Mapping[str, Any], sent: Sent) -> tuple[Attempt, float | None]:
        """Return one try's outcome, and the seconds that the server asks us to wait."""
        started = time.monotonic()
        try:
            response = self.client.post(payload)
        except TimeoutError:
            return Attempt(Verdict("retry"), "No answer in time; raise `timeout`."), None
        except ConnectionBroke:
            self._note_unavailable("The connection broke.", started, sent)
            return Attempt(Verdict("retry"), "The connection broke."), None
        verdict = self._classify(response, sent)
        if verdict.action == "accept":
            self._outage.end()
            self._gate.widen()
            self._longest_answered = max(self._longest_answered, sent.tokens + sent.budget)
            return Attempt(verdict, ""), None
        # What went wrong in a stream stands at its end.
        text = response.text.rpartition("data:")[2] if is_stream(response.text) else response.text
        words = " ".join(self.client.redact(text[:2000]).split())
        detail = f"HTTP {response.status}: {words[:400]}"
        if response.status in (404, 502, 503) and verdict.action == "retry":
            self._note_unavailable(detail, started, sent)
        else:
            self._outage.end()
        self._stop_if_hopeless(verdict, detail)
        if response.status < 300 and verdict.action == "retry":
            detail = f"The server gave no whole reply. {detail}"
        return Attempt(verdict, detail), response.retry_after

    def _stop_if_hopeless(self, verdict: Verdict, detail: str) -> None:
        url = self.client.url
        if verdict.action == "wrong_key":
            raise LongcodeError(f"{url} refuses the API key. {detail} Check the key (such as OPENAI_API_KEY).")
        if verdict.action == "no_credit":
            raise LongcodeError(f"{url} says that the credit or quota is spent. {detail} Add to it. {_RESUME}")
        if verdict.action == "needs_responses_api":
            raise LongcodeError(f"{detail} {NEEDS_RESPONSES_API}")
        if verdict.action == "wrong_model":
            raise LongcodeError(
                f"{url} does not serve the model {self._model!r}. {detail} Check `model`, and that `base_url` "
                "is the whole address, such as http://localhost:8000/v1/chat/completions."
            )

    def _rate_limit_patience(self, size: int) -> float:
        """Return the seconds to wait. A size that has waited in vain, and never been answered, gets few."""
        if size > self._longest_answered and size > 0.8 * self._shortest_rate_limited:
            return FIRST_WAIT
        return RATE_LIMIT_WAITS * FIRST_WAIT

    def _after_last_try(self, outcome: Attempt, tries: int) -> str:
        detail = f"{outcome.detail} (Tried {tries} times.)"
        if outcome.verdict.action == "crowded":
            return f"{detail} The server is short of room: lower `num_concurrent` here and in its other clients."
        if self._gate.limit > 1:
            return f"{detail} If the server is overloaded, lower `num_concurrent`."
        return detail

    def _note_unavailable(self, cause: str, started: float, sent: Sent) -> None:
        if 0 < self._longest_answered < sent.tokens + sent.budget:
            return  # A gateway may turn away long prompts alone.
        if time.monotonic() - started >= AT_ONCE_SECONDS:
            self._outage.end()
        elif self._outage.has_lasted(UNAVAILABLE_SECONDS):
            raise Unavailable(self._down(cause))

    def _down(self, cause: str) -> str:
        return f"The server at {self.client.url} is down ({cause}). Start it, or fix base_url. {_RESUME}"


def _backoff(failures: int) -> float:
    return float(min(FIRST_WAIT * 2 ** min(failures, 10), 30 * FIRST_WAIT))
