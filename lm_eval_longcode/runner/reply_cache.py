"""Saves each reply in the harness's `--use_cache` file as soon as it arrives."""

import contextlib
import hashlib
import json
import logging
import pickle
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from lm_eval_longcode.backends.base import Backend
from lm_eval_longcode.core.decoding import DEFAULT_SEED
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.errors import LongcodeError

log = logging.getLogger("lm_eval.longcode")
KEY_PREFIX = "longcode/1/"  # Users have paid for the replies under these keys, so an API's keys never change.
LOCK_SECONDS = 30
_SAVED_FIELDS = {field.name for field in fields(Reply)} - {"from_cache", "cost"}


def cache_error(path: object, error: sqlite3.Error) -> LongcodeError:
    words = str(error)
    if "locked" in words:
        advice = "is locked. Wait for the run that holds it, or give each run its own --use_cache."
    elif "full" in words or "I/O" in words:
        advice = "cannot grow. Free some disk space and rerun; the replies that it holds are kept."
    elif "readonly" in words or "unable to open" in words:
        advice = "cannot be written. Check its permissions, or give another --use_cache."
    else:
        advice = "is damaged. Move it away, or save what is left with sqlite3's `.recover`."
    return LongcodeError(f"The reply cache {path} {advice} (SQLite says: {words}.)")


def _upgraded(saved: dict[str, Any]) -> Reply | None:
    """Read a reply that any release saved. The file stays as it is, since older releases may share it."""
    if saved.get("prompt_was_cut") and not saved.get("failure"):  # Other replies of its run were the evidence.
        return None
    return Reply(**{name: saved[name] for name in saved.keys() & _SAVED_FIELDS}, from_cache=True)


class ReplyCache:
    def __init__(self, path: Path, backend: Backend) -> None:
        self._path, self._backend = path, backend
        self._identity = backend.identity()
        # The harness's connection reports a failure only at some later call, or never. So we open our own, and
        # keep to its layout: pickled values in the table `unnamed`.
        with self._explaining():
            self._database = sqlite3.connect(path, timeout=LOCK_SECONDS, isolation_level=None)
            self._database.execute("PRAGMA synchronous=OFF")
            self._database.execute("CREATE TABLE IF NOT EXISTS unnamed (key TEXT PRIMARY KEY, value BLOB)")

    def close(self) -> None:
        self._database.close()

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        missing = []
        for index, request in enumerate(requests):
            key = self._key(request)
            if saved := self._find(key, request):
                yield index, saved
            else:
                missing.append((index, key))
        if not missing:  # A run that is answered from the cache alone needs no server.
            return
        for position, reply in self._backend.generate([requests[index] for index, _ in missing]):
            index, key = missing[position]
            if reply.failure != "error":
                self._write(self._seeded(key) if self._is_sampled(requests[index], reply) else key, reply)
            yield index, reply

    def _key(self, request: Request) -> str:
        if request.targets:
            model = {name: value for name, value in self._identity.items() if name != "seed"}
            asked = [model, request.messages, request.continuation, request.targets, self._backend.adds_special_tokens]
        else:
            decoding = self._backend.keyed_decoding(request.decoding)
            asked = [self._identity, request.messages, request.tools, request.templated, request.max_tokens, decoding]
        key = KEY_PREFIX + hashlib.sha256(json.dumps(asked, sort_keys=True, default=str).encode()).hexdigest()
        return f"{key}/draw{request.draw}" if request.draw else key

    def _is_sampled(self, request: Request, reply: Reply) -> bool:
        return not (reply.failure or request.targets) and self._backend.is_sampled(request.decoding, reply.refused)

    def _seeded(self, key: str) -> str:
        return key if self._backend.run_seed == DEFAULT_SEED else f"{key}/seed{self._backend.run_seed}"

    def _find(self, key: str, request: Request) -> Reply | None:
        """Return the saved reply, if it holds for this run. A greedy one holds under every seed."""
        saved = self._read(self._seeded(key))
        if saved is None and self._seeded(key) != key:
            saved = self._read(key)
            if saved and self._is_sampled(request, saved):
                return None
        if saved is None or (request.must_answer and saved.tool_calls):  # It was made with the tools on offer.
            return None
        # A refusal holds only for the window that it met. So does a reply to a prompt that did not fit.
        tokens = saved.usage.get("prompt_tokens") or request.rough_tokens
        did_not_fit = saved.failure or (saved.window and tokens + request.max_tokens > saved.window)
        if did_not_fit and saved.window != self._backend.window:
            return None
        return self._backend.recheck(request, saved)

    def _read(self, key: str) -> Reply | None:
        with self._explaining():
            row = self._database.execute("SELECT value FROM unnamed WHERE key = ?", (key,)).fetchone()
        try:
            return _upgraded(json.loads(pickle.loads(row[0]))) if row else None
        except Exception:  # Damaged bytes can make `pickle` raise nearly anything.
            log.warning("A reply in the cache %s cannot be read, so it is asked for again.", self._path)
            return None

    def _write(self, key: str, reply: Reply) -> None:
        saved = json.dumps({name: value for name, value in asdict(reply).items() if name in _SAVED_FIELDS})
        with self._explaining():
            self._database.execute("REPLACE INTO unnamed (key, value) VALUES (?, ?)", (key, pickle.dumps(saved, 4)))

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise cache_error(self._path, error) from error
