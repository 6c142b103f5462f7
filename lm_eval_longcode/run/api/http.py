"""One try at a request, which `timeout` bounds as a whole."""

from __future__ import annotations

import contextlib
import json
import queue
import re
import socket
import threading
from collections.abc import Callable, Mapping
from typing import Any, Protocol
from urllib.parse import urlsplit

import msgspec
import requests
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection
from urllib3.exceptions import MaxRetryError

from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.run.api.responses import Response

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
