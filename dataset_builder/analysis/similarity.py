"""Embeddings of functions, cached one by one so that a build resumes where it stopped."""

from __future__ import annotations

import functools
import sqlite3
from collections.abc import Sequence
from typing import Any

import numpy as np

from dataset_builder.core.fingerprint import model_hash
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.datasets.cache import cache_dir
from lm_eval_longcode.errors import LongcodeError


class Embedder:
    def __init__(self, name: str, trust_remote_code: bool = False) -> None:
        self.name = name
        self._trust = trust_remote_code
        # E5 models are trained with a prefix; `query:` is the one for symmetric similarity.
        self._prefix = "query: " if "e5-" in name.rpartition("/")[2].lower() else ""
        self._store = sqlite3.connect(cache_dir("builder", "embeddings") / f"{model_hash(name)}.db", timeout=120)
        self._store.execute("PRAGMA synchronous = OFF")
        self._store.execute("CREATE TABLE IF NOT EXISTS vectors (text_hash TEXT PRIMARY KEY, vector BLOB)")
        self._known: dict[str, np.ndarray] = {}

    @functools.cached_property
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer

        try:
            return SentenceTransformer(self.name, trust_remote_code=self._trust)
        except (OSError, ValueError, ImportError) as error:
            raise LongcodeError(
                f"Cannot load the embedder {self.name}: {error}\nCheck its name and the network, or give a "
                "folder. A model that brings its own code needs --trust-remote-code."
            ) from error

    def vector(self, text: str) -> np.ndarray:
        if text not in self._known:
            key = text_hash(text)
            row = self._store.execute("SELECT vector FROM vectors WHERE text_hash = ?", (key,)).fetchone()
            if row is None:
                # One text at a time: padding in a batch would make a vector depend on its neighbours.
                vector = self._model.encode(self._prefix + text, normalize_embeddings=True, show_progress_bar=False)
                row = (vector.astype(np.float16).tobytes(),)
                with self._store:
                    self._store.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", (key, *row))
            self._known[text] = np.frombuffer(row[0], dtype=np.float16)
        return self._known[text]

    def matrix(self, texts: Sequence[str]) -> np.ndarray:
        return np.stack([self.vector(text) for text in texts]).astype(np.float64)

    def cosines(self, query: str, matrix: np.ndarray) -> np.ndarray:
        return np.asarray((matrix * self.vector(query).astype(np.float64)).sum(axis=1))
