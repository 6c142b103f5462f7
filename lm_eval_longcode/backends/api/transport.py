"""Tries a request until it is answered or refused, and stops the run when no retry can help."""

from __future__ import annotations

import contextlib
import json
import queue
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

import msgspec
import requests
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection
from urllib3.exceptions import MaxRetryError

from lm_eval_longcode.backends.api.responses import Response, Sent, Verdict, classify, is_stream
from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.errors import LongcodeError

CONNECT_SECONDS = 10
KEEP_ALIVE_SECONDS = 30
MAX_BODY_BYTES = 256 * 2**20
_ECHOED_TOKEN_BYTES = 400  # more for each token of a prompt whose likelihoods are asked for


class NeverConnected(Exception):
    """Nothing listens at the address."""


class ConnectionBroke(Exception):
    """The server took the request, and hung up."""


class Client(Protocol):
    url: str  # for messages, so it holds no secret

    def post(self, payload: Mapping[str, Any]) -> Response:
        """Return the response, or raise `NeverConnected`, `ConnectionBroke` or `TimeoutError`."""

    def redact(self, text: str) -> str:
        """Take our keys out of a server's words."""


def public_url(url: str) -> str:
    """Return the address without its password and query, either of which may be a secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    return float(value) if re.fullmatch(r"\d+(\.\d+)?", value) else None


def within(seconds: float, call: Callable[[], Response]) -> Response:
    """Raise `TimeoutError` if the call takes longer. A socket's own time-out starts anew with every byte."""
    outcomes: queue.SimpleQueue[Response | Exception] = queue.SimpleQueue()

    def work() -> None:
        try:
            outcomes.put(call())
        except Exception as error:
            outcomes.put(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=seconds)
    except queue.Empty:
        raise TimeoutError from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _encode(payload: Mapping[str, Any]) -> bytes:
    try:
        return msgspec.json.encode(payload)
    except UnicodeEncodeError:  # A lone surrogate can only be written as an escape.
        return json.dumps(payload).encode()


class _KeepAliveAdapter(HTTPAdapter):
    """Firewalls and load balancers drop a connection that is silent while the model reads a long prompt."""

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        options = [*HTTPConnection.default_socket_options, (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)]
        for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):  # Each system has some of these.
            if hasattr(socket, name):
                options.append((socket.IPPROTO_TCP, getattr(socket, name), KEEP_ALIVE_SECONDS))
        super().init_poolmanager(*args, socket_options=options, **kwargs)


class _Connection:
    """One connection. It works out its headers, proxies and certificates once, and not for every request."""

    def __init__(self, url: str, headers: Mapping[str, str], verify: bool | str) -> None:
        self._session = session = requests.Session()
        for scheme in ("http://", "https://"):
            session.mount(scheme, _KeepAliveAdapter())
        settings = session.merge_environment_settings(url, {}, None, verify, None)
        session.proxies, session.verify = dict(settings["proxies"]), settings["verify"]
        self._empty_request = session.prepare_request(requests.Request("POST", url, headers))

    def post(self, body: bytes, timeout: tuple[float, float]) -> requests.Response:
        request = self._empty_request.copy()
        request.prepare_body(body, None)
        if self._session.cookies:
            request.prepare_cookies(self._session.cookies)
        return self._session.send(request, timeout=timeout, stream=True, proxies=self._session.proxies)


class HttpClient:
    def __init__(self, url: str | None, headers: Mapping[str, str], verify: bool | str, timeout: float) -> None:
        if not url or not str(url).startswith(("http://", "https://")):
            raise LongcodeError(
                "Give the server's address, such as base_url=http://localhost:8000/v1/chat/completions."
            )
        self._full_url, self.url = url, public_url(url)
        self._headers = {"Content-Type": "application/json"} | {key: value.strip() for key, value in headers.items()}
        self._secrets = [value.strip().rpartition(" ")[2] for value in headers.values()]
        self._verify, self._timeout = verify, timeout
        self._idle_sessions: list[_Connection] = []

    def get_json(self, url: str) -> Any:
        """Return None unless the server gives JSON at once."""

        def get() -> Response:
            response = requests.get(url, headers=self._headers, verify=self._verify, timeout=5)
            return Response(response.status_code, response.text)

        try:
            return json.loads(within(10, get).text)
        except (requests.RequestException, TimeoutError, ValueError):
            return None

    def post(self, payload: Mapping[str, Any]) -> Response:
        body = _encode(payload)
        limit = MAX_BODY_BYTES + (_ECHOED_TOKEN_BYTES * len(payload["prompt"]) if payload.get("echo") else 0)
        opened: list[requests.Response] = []
        try:
            return within(self._timeout, lambda: self._post(body, opened, limit))
        except (TimeoutError, requests.ReadTimeout):
            for response in opened:  # Hang up, so that the server stops working on it.
                with contextlib.suppress(AttributeError, OSError, RuntimeError, ValueError):
                    response.raw.shutdown()
            raise TimeoutError from None
        except (requests.exceptions.InvalidURL, requests.exceptions.InvalidHeader) as error:
            raise LongcodeError(
                f"Cannot send to {self.url} ({type(error).__name__}). Check base_url and the key."
            ) from None
        except requests.RequestException as error:
            if isinstance(error, requests.ConnectionError) and error.args and isinstance(error.args[0], MaxRetryError):
                raise NeverConnected(type(error).__name__) from None
            raise ConnectionBroke from None

    def _post(self, body: bytes, opened: list[requests.Response], limit: int) -> Response:
        try:
            session = self._idle_sessions.pop()
        except IndexError:
            session = _Connection(self._full_url, self._headers, self._verify)
        try:
            response = session.post(body, timeout=(min(CONNECT_SECONDS, self._timeout / 2), self._timeout))
            opened.append(response)
            received = bytearray()
            for chunk in response.iter_content(2**16):
                received += chunk
                if len(received) > limit:
                    response.close()
                    return Response(500, f"The response is larger than {limit >> 20} MB, and was not read.")
            text = received.decode("utf-8-sig", errors="replace")
            return Response(response.status_code, text, retry_after(response.headers))
        finally:
            self._idle_sessions.append(session)

    def redact(self, text: str) -> str:
        for secret in self._secrets:
            if len(secret) > 7:
                text = text.replace(secret, "[key]")
        return text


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
