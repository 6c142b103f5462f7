"""Tries a request until it is answered or refused, and stops the run when no retry can help."""

import contextlib
import json
import math
import os
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

import httpx2
from requests.utils import get_environ_proxies, select_proxy

from lm_eval_longcode.backends.api.responses import Verdict, read_body, sort_response
from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.core.secrets import masked_url
from lm_eval_longcode.datasets import retries
from lm_eval_longcode.errors import LongcodeError

CONNECT_SECONDS = 10
MAX_BODY_BYTES = 256 * 2**20  # and a hundred times the request's, for an echo of its tokens
DOWN_SECONDS = 15  # of refused connections, before the run stops
UNAVAILABLE_SECONDS = 40  # of nothing but faults that come at once, from a server that used to answer
AT_ONCE_SECONDS = 5  # a slower fault may be of one long prompt, and not of the server
# Firewalls and load balancers drop a connection that is silent while the model reads a long prompt.
_TIMERS = ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")  # Each system has some of these.
_KEEP_ALIVE = [(socket.IPPROTO_TCP, getattr(socket, name), 30) for name in _TIMERS if hasattr(socket, name)]
NEEDS_RESPONSES_API = (
    "OpenAI serves this model, or its native tools together with reasoning, only on the Responses API. Use `--model "
    "litellm` with model=openai/responses/NAME. For tools, tool_protocol=text or reasoning_effort=none does too."
)
_RESUME = "With --use_cache, a rerun goes on from here."
_HOPELESS = {
    "wrong_key": "{url} refuses the API key. {detail} Check the key (such as OPENAI_API_KEY).",
    "no_credit": "{url} says that the credit or quota is spent. {detail} Add to it. " + _RESUME,
    "needs_responses_api": "{detail} " + NEEDS_RESPONSES_API,
    "wrong_model": "{url} does not serve the model {model!r}. {detail} Check `model`, and that `base_url` is the "
    "whole address, such as http://localhost:8000/v1/chat/completions.",
}


class Response(NamedTuple):
    status_code: int
    body: Any  # decoded JSON, or else text
    headers: Mapping[str, str] = {}


class Client(Protocol):
    url: str  # without its password and query. The keys of the reply cache hold it.
    secrets: list[str]

    def post(self, payload: Mapping[str, Any], headers: Mapping[str, str]) -> Response:
        """Return the response, or raise one of the errors of `httpx2`."""

    def get(self, url: str) -> Any:
        """Return the body of a page about the server. None unless it comes at once."""


def public_url(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


class HttpClient:
    def __init__(self, url: str | None, headers: Mapping[str, str], verify: bool | str, timeout: float) -> None:
        headers = {"Content-Type": "application/json"} | {key: value.strip() for key, value in headers.items()}
        try:
            address = httpx2.URL(url or "")
        except httpx2.InvalidURL:
            address = httpx2.URL()
        if not (url and address.host and address.scheme in ("http", "https")):
            raise LongcodeError(
                "Give the server's address, such as base_url=http://localhost:8000/v1/chat/completions."
            )
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise LongcodeError("The API key, or a header, has a character that HTTP does not allow. Copy it again.")
        self._full_url, self.url, self._timeout = url, public_url(url), timeout
        given = [address.password, *address.params.values(), *(value.rpartition(" ")[2] for value in headers.values())]
        self.secrets = [secret for secret in given if len(secret) > 7 and secret != "application/json"]
        # Proxies and certificates are found as by `requests`, which the harness's own tasks use.
        bundle = verify if isinstance(verify, str) else verify and os.environ.get("REQUESTS_CA_BUNDLE")
        is_secure = address.scheme == "https"
        transport = httpx2.HTTPTransport(
            verify=ssl.create_default_context(cafile=bundle) if bundle else verify,
            proxy=select_proxy(url, get_environ_proxies(url)),
            # Reuse saves a TLS handshake. Without TLS it saves little, and would cost tries: llama.cpp closes a
            # connection after a stream, just as the next request goes.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None if is_secure else 0),
            socket_options=[(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1), *_KEEP_ALIVE],
        )
        timeouts = httpx2.Timeout(timeout, connect=min(CONNECT_SECONDS, timeout))
        self._client = httpx2.Client(headers=headers, timeout=timeouts, transport=transport, follow_redirects=True)

    def post(self, payload: Mapping[str, Any], headers: Mapping[str, str]) -> Response:
        return self._send("POST", self._full_url, self._timeout, json.dumps(payload).encode(), headers=headers)

    def get(self, url: str) -> Any:
        with contextlib.suppress(httpx2.RequestError):
            return self._send("GET", url, CONNECT_SECONDS, timeout=CONNECT_SECONDS).body

    def _send(self, method: str, url: str, seconds: float, content: bytes = b"", **more: Any) -> Response:
        deadline, received = time.monotonic() + seconds, bytearray()
        with self._client.stream(method, url, content=content, **more) as response:
            for chunk in response.iter_bytes():
                received += chunk
                if time.monotonic() > deadline:  # A socket's own time-out starts anew with every byte.
                    raise httpx2.ReadTimeout("The reply has no end.")
                if len(received) > MAX_BODY_BYTES + 100 * len(content):
                    return Response(500, f"The response is larger than {MAX_BODY_BYTES >> 20} MB, and was not read.")
        return Response(response.status_code, read_body(bytes(received)), response.headers)


class Gate:
    """Lets a number of requests through at once. It halves when the server is short of room, and grows back."""

    def __init__(self, limit: int) -> None:
        self.limit = self.most = float(limit)
        self._inside = 0
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def enter(self) -> Iterator[int]:
        """Give the limit that the request went under."""
        with self._changed:
            self._changed.wait_for(lambda: self._inside < int(self.limit))
            self._inside += 1
        try:
            yield int(self.limit)
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()

    def narrow(self, crowded_limit: int) -> None:
        self.limit = max(1, min(self.limit, crowded_limit // 2))

    def widen(self) -> None:
        """Note a success. After about as many of them as may be in flight, one more may."""
        self.limit = min(self.most, self.limit + 1 / self.limit)


class _Again(Exception):
    """Asks the retry policy for another try. To it, all that is worth waiting for is a 429, and uses up no try."""

    def __init__(self, verdict: Verdict, is_free: bool, headers: Mapping[str, str]) -> None:
        self.verdict, self.response = verdict, Response(429 if is_free else 500, None, headers)


class Transport:
    def __init__(self, client: Client, model: str, tries: int, concurrency: int, warn: Callable[[str], None]) -> None:
        self.client, self._model, self._tries, self._warn = client, model, tries, warn
        self.address = masked_url(client.url)  # for messages
        self._gate = Gate(concurrency)
        self._longest_answered = 0
        self._shortest_rate_limited = math.inf  # of the requests that waited in vain
        self._failing_since: float | None = None

    def post(
        self, payload: Mapping[str, Any], size: int, budget: int, stopped: threading.Event, rank: int | None = None
    ) -> Verdict:
        """Return the last try's verdict. `size` is roughly the request's tokens, and `rank` its replica."""
        headers = {} if rank is None else {"X-data-parallel-rank": str(rank)}  # vLLM's and SGLang's

        def try_once() -> Verdict:
            with self._gate.enter() as limit:
                if stopped.is_set():
                    return Verdict("error", Reply(failure="error", detail="The run has stopped."))
                return self._try(payload, headers, size, budget, limit)

        is_hopeless = size > max(self._longest_answered, 0.8 * self._shortest_rate_limited)
        try:
            return retries.retry(
                try_once, lambda error: isinstance(error, _Again), self._tries, not is_hopeless, stopped
            )
        except _Again as last:
            verdict = last.verdict
        advice = f"Tries: {self._tries}."
        if verdict.kind == "rate_limit":
            self._shortest_rate_limited = min(self._shortest_rate_limited, size)
            advice = "Waiting for the rate limit did not help."
        elif verdict.kind == "crowded" or self._gate.limit > 1:
            advice += " If the server is overloaded, lower `num_concurrent`, here and in its other clients."
        return verdict._replace(reply=replace(verdict.reply, detail=f"{verdict.reply.detail} ({advice})"))

    def _try(self, payload: Mapping[str, Any], headers: dict[str, str], size: int, budget: int, limit: int) -> Verdict:
        started = time.monotonic()
        try:
            response = self.client.post(payload, headers)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            self._note_failure(DOWN_SECONDS, type(error).__name__)
            raise _Again(Verdict("fault", Reply(failure="error", detail="Nothing listens.")), True, {}) from None
        except httpx2.TimeoutException:
            response = Response(408, "No answer came in time. Raise `timeout` in --model_args.")
        except httpx2.RequestError:
            response = Response(502, "The connection broke.")
        verdict = sort_response(response.status_code, response.body, budget, self.client.secrets)
        if self.client.url.endswith("/tokenize") and isinstance(response.body, dict) and "tokens" in response.body:
            verdict = Verdict("reply", Reply(), body=response.body)
        kind, detail = verdict.kind, verdict.reply.detail
        # Once the server has answered, a missing page is a gateway's fault, and words about a key are the prompt's.
        if self._longest_answered and kind in ("wrong_key", "wrong_model") and verdict.status != 401:
            kind = "fault" if verdict.status == 404 else "error"
        is_at_once = time.monotonic() - started < AT_ONCE_SECONDS
        if kind == "fault" and verdict.status in (404, 502, 503) and is_at_once and size <= self._longest_answered:
            self._note_failure(UNAVAILABLE_SECONDS, detail)
        else:
            self._failing_since = None
        if kind in _HOPELESS:
            raise LongcodeError(_HOPELESS[kind].format(url=self.address, model=self._model, detail=detail))
        if kind == "crowded" and limit > 1:
            self._gate.narrow(limit)
            self._warn(
                f"The server runs out of room when requests overlap, so fewer go at once for a while. Lower "
                f"`num_concurrent` from {self._gate.most:g}, or give the server a larger cache."
            )
        if kind in ("fault", "unfinished", "crowded", "rate_limit"):
            raise _Again(verdict, kind == "rate_limit" or (kind == "crowded" and limit > 1), response.headers)
        if not verdict.reply.failure:
            self._gate.widen()
            self._longest_answered = max(self._longest_answered, size)
        return verdict

    def _note_failure(self, patience: float, cause: str) -> None:
        since = self._failing_since = self._failing_since or time.monotonic()
        if time.monotonic() - since > patience:
            down = f"The server at {self.address} is down ({cause})."
            raise LongcodeError(f"{down} Start it, or fix base_url. {_RESUME}") from None
