"""Asks a language server where names are defined. A change to this module outdates every cached answer."""

from __future__ import annotations

import bisect
import contextlib
import json
import queue
import re
import subprocess
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlparse
from urllib.request import url2pathname

from tqdm import tqdm

from lm_eval_longcode.core.layout import Edit, edited
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.languages import language_of

TIMEOUT = 300.0  # seconds that a server may take over one request
IN_FLIGHT = 32


class LanguageServer:
    """A context manager: however the block ends, the server does not outlive it."""

    def __init__(self, name: str, command: Sequence[str], root: Path, env: Mapping[str, str] | None = None) -> None:
        self._name = name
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

    def initialize(self, root: Path, capabilities: Mapping[str, Any], options: Mapping[str, Any] | None) -> None:
        # A client that pulls diagnostics is spared the type check of every file that it opens.
        offered = {"textDocument": {"diagnostic": {"dynamicRegistration": True}}, **capabilities}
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
            answer = answers.pop(number)
            if "error" in answer:
                raise self._failure(f"refused {method}: {str(answer['error'].get('message'))[:300]}")
            yield answer.get("result")

    def wait_for(self, method: str, is_wanted: Callable[[Any], bool]) -> None:
        """Wait until the server sends a notification of this method whose parameters are the wanted ones."""
        while True:
            message = self._receive(method)
            if message.get("method") == method and is_wanted(message.get("params")):
                return

    def _receive(self, method: str) -> dict[str, Any]:
        try:
            message = self._inbox.get(timeout=TIMEOUT)
        except queue.Empty:
            raise self._failure(f"did not answer {method} within {TIMEOUT:g} s") from None
        if message is None:
            raise self._failure("died")
        if "id" in message and "method" in message:  # The server's own request. One for settings gets empty ones.
            items = (message.get("params") or {}).get("items")
            self._send({"id": message["id"], "result": [{} for _ in items] if items else None})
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


@dataclass(frozen=True)
class Layout:
    """How a language server is shown one tree. It is part of the cache key, so all of it is JSON."""

    mount: str = ""  # the folder under which the files are put
    edits: Mapping[str, Sequence[Edit]] = field(default_factory=dict)  # by path, in order; offsets are mapped back
    settings: Any = None  # what `write_config` needs
    problems: Sequence[str] = ()  # with the configuration; they are shown if many imports do not resolve


class PlacedTree(NamedTuple):
    """A tree in the scratch folder. Its file `path` is at `folder/layout.mount/path`."""

    folder: str
    texts: Mapping[str, str]
    layout: Layout


class Server(ABC):
    """A language server. The code of the subclass's own module is part of the cache key of what it resolves."""

    has_call_hierarchy = False  # whether to ask for a function's outgoing calls first, since that is faster
    # If set, a definition that has another name than the site counts only if this request finds something too.
    confirming_method: str | None = None
    capabilities: Mapping[str, Any] = {}
    initialization_options: Mapping[str, Any] | None = None

    @abstractmethod
    def version(self) -> str:
        """Return the name and the version, as a dataset records them."""

    @abstractmethod
    def write_config(self, root: Path, trees: Sequence[PlacedTree]) -> None:
        """Write the server's configuration. No tree may see another, and no file of a source's own is used."""

    @abstractmethod
    def start(self, root: Path) -> LanguageServer: ...

    def language_id(self, path: str) -> str:
        """Return the protocol's name for the language of a file."""
        name = language.name if (language := language_of(path)) else "plaintext"
        return f"{name}react" if path.endswith((".tsx", ".jsx")) else name

    @abstractmethod
    def is_builtin(self, file: Path) -> bool:
        """Whether a file outside the tree declares the language's own types, and not a library's."""

    def wait_until_ready(self, client: LanguageServer) -> None:  # noqa: B027
        """Called once the files are open, and before the first question."""


class Place(NamedTuple):
    path: str
    offset: int


class Query(NamedTuple):
    path: str
    offset: int
    holder_offset: int | None  # of the name of the function around it


Location = Mapping[str, Any]  # as the protocol gives it
BUILTIN, LIBRARY = Place("<builtin>", 0), Place("<library>", 0)
_FUNCTION = 12  # the protocol's kind of symbol


def find_definitions(server: Server, jobs: Sequence[tuple[PlacedTree, Sequence[Query]]]) -> list[list[list[Place]]]:
    """Return the definitions of each query of each tree. One server process answers for all the trees."""
    with tempfile.TemporaryDirectory(prefix="longcode-") as scratch:
        root = Path(scratch).resolve()
        copies = [_copy(root, placed) for placed, _ in jobs]
        server.write_config(root, [placed for placed, _ in jobs])
        with server.start(root) as client:
            client.initialize(root, server.capabilities, server.initialization_options)
            for documents in copies:
                for path, document in documents.items():
                    item = {"uri": document.uri, "languageId": server.language_id(path), "version": 1}
                    client.notify("textDocument/didOpen", {"textDocument": item | {"text": document.text}})
            server.wait_until_ready(client)
            return [
                _Session(server, client, documents).answer(queries)
                for documents, (_, queries) in zip(copies, jobs, strict=True)
            ]


class _Document:
    """A file's scratch copy. Converts between the original's byte offsets and the copy's lines and UTF-16 columns."""

    def __init__(self, file: Path, original: str, edits: Sequence[Edit]) -> None:
        self.file, self.uri = file, file.as_uri()
        self.text = edited(original.encode(), edits)
        self._growths = [(end, len(text.encode()) - (end - start)) for start, end, text in edits]
        self._lines = self.text.split("\n")
        self._starts = [0]
        for line in self._lines:
            self._starts.append(self._starts[-1] + len(line.encode()) + 1)

    def position(self, offset: int) -> dict[str, int]:
        offset += sum(growth for end, growth in self._growths if end <= offset)
        row = bisect.bisect_right(self._starts, offset) - 1
        before = self._lines[row].encode()[: offset - self._starts[row]].decode()
        return {"line": row, "character": len(before.encode("utf-16-le")) // 2}

    def offset(self, position: Mapping[str, int]) -> int:
        before = self._lines[position["line"]].encode("utf-16-le")[: 2 * position["character"]]
        offset = self._starts[position["line"]] + len(before.decode("utf-16-le").encode())
        for end, growth in self._growths:
            if offset >= end + growth:
                offset -= growth
        return offset


def _copy(root: Path, placed: PlacedTree) -> dict[str, _Document]:
    documents = {}
    for path, text in placed.texts.items():
        file = root / placed.folder / placed.layout.mount / path
        documents[path] = _Document(file, text, placed.layout.edits.get(path, ()))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(documents[path].text.encode())
    return documents


def _file_of(location: Location) -> Path:
    return Path(url2pathname(urlparse(location["uri"]).path))


class _Session:
    """The questions about one tree."""

    def __init__(self, server: Server, client: LanguageServer, documents: Mapping[str, _Document]) -> None:
        self._server, self._client, self._documents = server, client, documents
        self._paths = {document.file: path for path, document in documents.items()}
        self._lines: dict[Path, list[str]] = {}

    def answer(self, queries: Sequence[Query]) -> list[list[Place]]:
        found: dict[Place, set[Place]] = {}
        if self._server.has_call_hierarchy:
            holders = [Place(query.path, query.holder_offset) for query in queries if query.holder_offset is not None]
            found = self._outgoing_calls(list(dict.fromkeys(holders)))
        sites = [Place(query.path, query.offset) for query in queries]
        found |= self._definitions([site for site in sites if site not in found])
        return [sorted(found[site]) for site in sites]

    def _outgoing_calls(self, functions: Sequence[Place]) -> dict[Place, set[Place]]:
        questions = []
        for path, offset in functions:
            document = self._documents[path]
            span = dict.fromkeys(("start", "end"), document.position(offset))
            item = {"name": "", "kind": _FUNCTION, "uri": document.uri, "range": span, "selectionRange": span}
            questions.append({"item": item})
        found: dict[Place, set[Place]] = {}
        for (path, _), calls in zip(functions, self._ask("callHierarchy/outgoingCalls", questions), strict=True):
            for call in calls or ():
                for span in call["fromRanges"]:
                    site = Place(path, self._documents[path].offset(span["start"]))
                    found.setdefault(site, set()).add(self._place(call["to"]))
        return found

    def _definitions(self, sites: Sequence[Place]) -> dict[Place, set[Place]]:
        answers = self._locations("textDocument/definition", sites)
        if self._server.confirming_method:
            renamed = [site for site in sites if not all(self._has_name_of(site, found) for found in answers[site])]
            for site, confirmation in self._locations(self._server.confirming_method, renamed).items():
                if not confirmation:
                    answers[site] = []
        return {site: {self._place(location) for location in locations} for site, locations in answers.items()}

    def _locations(self, method: str, sites: Sequence[Place]) -> dict[Place, list[Location]]:
        questions = [
            {"textDocument": {"uri": self._documents[path].uri}, "position": self._documents[path].position(offset)}
            for path, offset in sites
        ]
        return {
            site: [answer] if isinstance(answer, dict) else answer or []
            for site, answer in zip(sites, self._ask(method, questions), strict=True)
        }

    def _has_name_of(self, site: Place, location: Location) -> bool:
        document = self._documents[site.path]
        name = self._word_at(document.file, document.position(site.offset))
        return name == self._word_at(_file_of(location), location["range"]["start"])

    def _word_at(self, file: Path, position: Mapping[str, int]) -> str:
        if file not in self._lines:
            self._lines[file] = file.read_bytes().decode(errors="replace").split("\n") if file.is_file() else [""]
        line = self._lines[file][position["line"]].encode("utf-16-le")
        word = re.match(r"\w+", line[2 * position["character"] :].decode("utf-16-le"))
        return word[0] if word else ""

    def _ask(self, method: str, questions: Sequence[Mapping[str, Any]]) -> Iterable[Any]:
        return tqdm(self._client.ask(method, questions), method, len(questions), leave=False, disable=None, delay=1)

    def _place(self, location: Location) -> Place:
        file = _file_of(location)
        if file in self._paths:
            path = self._paths[file]
            return Place(path, self._documents[path].offset(location["range"]["start"]))
        return BUILTIN if self._server.is_builtin(file) else LIBRARY
