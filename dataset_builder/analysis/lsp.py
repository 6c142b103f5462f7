"""A language-server client that asks many questions of one kind, with time-outs."""

from __future__ import annotations

import contextlib
import json
import queue
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lm_eval_longcode.errors import LongcodeError

TIMEOUT = 300.0  # seconds that a server may take over one request
IN_FLIGHT = 32


class LanguageServer:
    """A context manager: however the block ends, the server does not outlive it."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        root: Path,
        env: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        self._name = name
        self._timeout = timeout
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._inbox: queue.Queue[dict[str, Any] | None] = queue.Queue()
        self._outbox: queue.Queue[bytes | None] = queue.Queue()
        self._sent = 0
        try:
            self._process = subprocess.Popen(
                command, cwd=root, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
            )
        except OSError as error:
            raise LongcodeError(f"Cannot start {name} ({error}). Reinstall the `builder` extra.") from error
        # Both pipes have a thread, so that a server that stops reading cannot block us past the time-out.
        for pump in (self._read, self._write):
            threading.Thread(target=pump, daemon=True).start()

    def __enter__(self) -> LanguageServer:
        return self

    def __exit__(self, *_: object) -> None:
        self._outbox.put(None)
        self._process.kill()
        self._process.wait()
        self._log.close()

    def initialize(
        self, root: Path, capabilities: Mapping[str, Any] | None = None, options: Mapping[str, Any] | None = None
    ) -> None:
        # A client that pulls diagnostics is spared the type check of every file that it opens.
        offered = {"textDocument": {"diagnostic": {"dynamicRegistration": True}}, **(capabilities or {})}
        folders = [{"uri": root.as_uri(), "name": "project"}]
        start: dict[str, Any] = {"processId": None, "rootUri": root.as_uri(), "workspaceFolders": folders}
        if options is not None:
            start["initializationOptions"] = options
        list(self.ask("initialize", [start | {"capabilities": offered}]))
        self.notify("initialized", {})

    def notify(self, method: str, params: Mapping[str, Any]) -> None:
        self._send({"method": method, "params": params})

    def ask(self, method: str, questions: Sequence[Mapping[str, Any]]) -> Iterator[Any]:
        """Yield the result of each question, in order."""
        first = self._sent
        answers: dict[int, dict[str, Any]] = {}
        for number in range(first, first + len(questions)):
            while self._sent < min(number + IN_FLIGHT, first + len(questions)):
                self._send({"id": self._sent, "method": method, "params": questions[self._sent - first]})
                self._sent += 1
            while number not in answers:
                message = self._receive(method)
                if "method" not in message:
                    answers[message["id"]] = message
                else:
                    self._acknowledge(message)
            answer = answers.pop(number)
            if "error" in answer:
                raise self._failure(f"refused {method}: {str(answer['error'].get('message'))[:300]}")
            yield answer.get("result")

    def wait_for(self, method: str, is_wanted: Callable[[Any], bool]) -> None:
        """Wait until the server sends a notification of this method whose parameters are the wanted ones."""
        while True:
            message = self._receive(method)
            self._acknowledge(message)
            if message.get("method") == method and is_wanted(message.get("params")):
                return

    def _acknowledge(self, message: Mapping[str, Any]) -> None:
        """Answer a request of the server's own. One for settings gets empty ones."""
        if "id" in message and "method" in message:
            items = (message.get("params") or {}).get("items")
            self._send({"id": message["id"], "result": [{} for _ in items] if items else None})

    def _receive(self, method: str) -> dict[str, Any]:
        try:
            message = self._inbox.get(timeout=self._timeout)
        except queue.Empty:
            raise self._failure(f"did not answer {method} within {self._timeout:g} s") from None
        if message is None:
            raise self._failure("died")
        return message

    def _failure(self, what: str) -> LongcodeError:
        self._log.seek(0)
        log = self._log.read().decode(errors="replace").strip()[-500:]
        return LongcodeError(
            f"The language server {self._name} {what}. {log}\nRun the build again: finished stages are "
            "cached. If it repeats, free some memory or leave this source out."
        )

    def _send(self, message: Mapping[str, Any]) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._outbox.put(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def _write(self) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(OSError), self._process.stdin as stream:
            while data := self._outbox.get():
                stream.write(data)
                stream.flush()

    def _read(self) -> None:
        assert self._process.stdout is not None
        with contextlib.suppress(OSError, ValueError), self._process.stdout as stream:
            size = 0
            for line in stream:
                if line.lower().startswith(b"content-length:"):
                    size = int(line.partition(b":")[2])
                elif not line.strip():
                    self._inbox.put(json.loads(stream.read(size)))
        self._inbox.put(None)
