"""Token counts, cached by text."""

from __future__ import annotations

import functools
import sqlite3

from dataset_builder.core.fingerprint import model_hash
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.tokens import Encode, load_tokenizer, seam
from lm_eval_longcode.datasets.cache import cache_dir

_WORTH_STORING = 1000  # characters


class TokenCounter:
    def __init__(self, name: str) -> None:
        self.name = name
        self._store = sqlite3.connect(cache_dir("builder", "tokens") / f"{model_hash(name)}.db", timeout=120)
        self._store.execute("PRAGMA synchronous = OFF")
        self._store.execute("CREATE TABLE IF NOT EXISTS counts (text_hash TEXT PRIMARY KEY, tokens INTEGER)")

    @functools.cached_property
    def _encode(self) -> Encode:
        return load_tokenizer(self.name)

    def __call__(self, text: str) -> int:
        if len(text) < _WORTH_STORING:
            return len(self._encode(text))
        key = text_hash(text)
        row = self._store.execute("SELECT tokens FROM counts WHERE text_hash = ?", (key,)).fetchone()
        if row is None:
            row = (len(self._encode(text)),)
            with self._store:
                self._store.execute("INSERT OR IGNORE INTO counts VALUES (?, ?)", (key, *row))
        return int(row[0])

    def after(self, head: str, tail: str) -> int:
        """Return how many tokens `tail` adds to `head`."""
        end = head[seam(head) :]
        return self(end + tail) - self(end)
