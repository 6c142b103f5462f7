"""Saves each reply in the harness's `--use_cache` file as soon as it arrives."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import logging
import pickle
import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Protocol

from lm_eval_longcode.backends.api.fields import STREAM_FIELDS
from lm_eval_longcode.backends.api.responses import Response, Sent, classify, classify_reply
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.runner.decoding import DEFAULT_SEED


def hf_identity(identity: Mapping[str, Any]) -> dict[str, Any]:
    """They did not know a Hub model's commit."""
    return {key: value for key, value in identity.items() if key != "commit"}


def sglang_identity(identity: Mapping[str, Any]) -> dict[str, Any]:
    """The same. Replies of a folder or of quantized weights are not looked up: they may be another model's."""
    return {key: value for key, value in identity.items() if key != "weights" or not isinstance(value, str)}


def vllm_identity(identity: Mapping[str, Any], model_args: Mapping[str, Any], config: Any) -> dict[str, Any]:
    """They took the commit from the model's configuration, and counted one argument that changes no reply."""
    retention = {key: value for key, value in model_args.items() if key == "prefix_cache_retention_interval"}
    weights = [getattr(config, "_commit_hash", None), *identity["weights"][1:]]
    return {**identity, "arguments": identity["arguments"] | retention, "weights": weights}


def vllm_decoding(decoding: Mapping[str, Any]) -> Mapping[str, Any]:
    """They sampled when neither setting was given, and those replies stand under the key without a temperature."""
    if "temperature" not in decoding and decoding.get("do_sample") is None:
        return {**decoding, "temperature": 0.0}
    return decoding


def is_false_refusal(detail: str, says_too_long: Callable[[int, str], bool]) -> bool:
    """They saved some passing faults and low token counts as `too_long`."""
    if response := re.fullmatch(r"HTTP (413|500): (.*)", detail):
        return not says_too_long(int(response[1]), response[2])
    return detail.startswith("The server cut a prompt")


log = logging.getLogger("lm_eval.longcode")
FORMAT_VERSION = 1
LOCK_SECONDS = 30


class CachedBackend(Protocol):
    @property
    def keyed_seed(self) -> int: ...

    @property
    def window(self) -> int | None: ...

    @property
    def adds_special_tokens(self) -> bool: ...

    def identity(self) -> dict[str, Any]: ...

    def older_identity(self, identity: dict[str, Any]) -> dict[str, Any]: ...

    def keyed_decoding(self, decoding: Mapping[str, Any]) -> Mapping[str, Any]: ...

    def is_sampled(self, decoding: Mapping[str, Any], refused: Mapping[str, str | None]) -> bool: ...

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]: ...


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


class ReplyCache:
    def __init__(self, path: Path, backend: CachedBackend) -> None:
        self._path, self._backend = path, backend
        self._identity = backend.identity()
        self._older_identity = backend.older_identity(self._identity)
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
            key = self._key(self._identity, request)
            saved = self._find(key, request)
            if saved is None and self._older_identity != self._identity:
                saved = self._find(self._key(self._older_identity, request), request)
            if saved is None:
                missing.append((index, key))
            else:
                yield index, saved
        if not missing:
            return
        for position, reply in self._backend.generate([requests[index] for index, _ in missing]):
            index, key = missing[position]
            if reply.failure != "error":
                key = self._seeded(key) if self._is_sampled(requests[index], reply) else key
                self._write(key, reply)
                reply = replace(reply, cache_key=key)
            yield index, reply

    def mark_cut(self, key: str) -> None:
        """Note that the server cut a saved reply's prompt, so that it is asked again once the window has changed."""
        if saved := self._read(key):
            self._write(key, replace(saved, prompt_was_cut=True))

    def _key(self, identity: dict[str, Any], request: Request) -> str:
        if request.targets:
            asked = [
                {name: value for name, value in identity.items() if name != "seed"},
                request.messages,
                request.continuation,
                request.targets,
                self._backend.adds_special_tokens,
            ]
        else:
            settings = {name: value for name, value in request.decoding.items() if name not in STREAM_FIELDS}
            decoding = self._backend.keyed_decoding(settings)
            asked = [identity, request.messages, request.tools, request.templated, request.max_tokens, decoding]
        digest = hashlib.sha256(json.dumps(asked, sort_keys=True, default=str).encode()).hexdigest()
        key = f"longcode/{FORMAT_VERSION}/{digest}"
        return f"{key}/draw{request.draw}" if request.draw else key

    def _is_sampled(self, request: Request, reply: Reply) -> bool:
        return not (reply.failure or request.targets) and self._backend.is_sampled(request.decoding, reply.refused)

    def _seeded(self, key: str) -> str:
        seed = self._backend.keyed_seed
        return key if seed == DEFAULT_SEED else f"{key}/seed{seed}"

    def _find(self, key: str, request: Request) -> Reply | None:
        """Return the saved reply, if it holds for this run. A greedy one holds under every seed."""
        saved = self._read(self._seeded(key))
        if saved is None and self._seeded(key) != key:
            saved = self._read(key)
            if saved and self._is_sampled(request, saved):
                return None
        if saved is None:
            return None
        # A refusal holds only for the window that it met. So does a reply to a prompt that did not fit.
        tokens = saved.usage.get("prompt_tokens") or request.rough_tokens
        did_not_fit = (
            saved.failure or saved.prompt_was_cut or (saved.window and tokens + request.max_tokens > saved.window)
        )
        if did_not_fit and saved.window != self._backend.window:
            return None
        if saved.failure:
            return None if is_false_refusal(saved.detail, functools.partial(_says_too_long, request)) else saved
        # Older versions saved a provider's failures as replies.
        verdict = classify_reply(saved, request.max_tokens)
        return verdict.reply if verdict.action == "accept" else None

    def _read(self, key: str) -> Reply | None:
        with self._explaining():
            row = self._database.execute("SELECT value FROM unnamed WHERE key = ?", (key,)).fetchone()
        if row is None:
            return None
        try:
            return Reply(**json.loads(pickle.loads(row[0])), cache_key=key, from_cache=True)
        except Exception:  # Damaged bytes can make `pickle` raise nearly anything.
            log.warning("A reply in the cache %s cannot be read, so it is asked for again.", self._path)
            return None

    def _write(self, key: str, reply: Reply) -> None:
        fields = asdict(reply)
        del fields["cache_key"], fields["from_cache"]
        with self._explaining():
            row = (key, pickle.dumps(json.dumps(fields), protocol=4))
            self._database.execute("REPLACE INTO unnamed (key, value) VALUES (?, ?)", row)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise cache_error(self._path, error) from error


def _says_too_long(request: Request, status: int, text: str) -> bool:
    return classify(Response(status, text), Sent(request.rough_tokens, request.max_tokens)).action == "too_long"
