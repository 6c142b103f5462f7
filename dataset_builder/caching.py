"""What a build keeps, so that it resumes and repeats quickly: resolved calls, token counts and embeddings."""

import ast
import functools
import gzip
import hashlib
import inspect
import json
import sqlite3
import sys
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.tokens import Encode, load_tokenizer, seam
from lm_eval_longcode.datasets.cache import atomic_file, cache_dir
from lm_eval_longcode.errors import LongcodeError


@functools.cache
def module_hash(*modules: str) -> str:
    """Hash the code of these modules. Comments and formatting do not count."""
    return text_hash("".join(ast.dump(ast.parse(inspect.getsource(sys.modules[module]))) for module in modules))


def model_hash(name: str) -> str:
    """Hash a tokenizer's or an embedder's name. One that is given as a path is another once its files change."""
    path = Path(name).expanduser()
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return text_hash(
        name + "".join(f" {f.name} {f.stat().st_size} {f.stat().st_mtime_ns}" for f in files if f.is_file())
    )


class Stage:
    """One stored result. `key` is JSON, and must hold all that the result depends on."""

    def __init__(self, name: str, key: object) -> None:
        digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:32]
        self._path = cache_dir("builder", name) / f"{digest}.json.gz"

    def load(self) -> Any:
        """Return the stored value, or None if there is none or it is damaged."""
        try:
            return json.loads(gzip.decompress(self._path.read_bytes()))
        except (OSError, EOFError, ValueError, zlib.error):
            return None

    def store(self, value: object) -> Any:
        """Store a value, and return it as `load` will."""
        text = json.dumps(value)
        with atomic_file(self._path) as draft:
            draft.write_bytes(gzip.compress(text.encode(), compresslevel=3))
        return json.loads(text)


class _ByText:
    """A model's answers, stored one by one under the hash of their text."""

    def __init__(self, folder: str, model: str, table: str) -> None:
        self._table = table
        self._store = sqlite3.connect(cache_dir("builder", folder) / f"{model_hash(model)}.db", timeout=120)
        self._store.execute("PRAGMA synchronous = OFF")
        self._store.execute(f"CREATE TABLE IF NOT EXISTS {table} (text_hash TEXT PRIMARY KEY, answer)")

    def get(self, text: str, compute: Callable[[str], object]) -> Any:
        key = text_hash(text)
        row = self._store.execute(f"SELECT * FROM {self._table} WHERE text_hash = ?", (key,)).fetchone()
        if row is None:
            row = (key, compute(text))
            with self._store:
                self._store.execute(f"INSERT OR IGNORE INTO {self._table} VALUES (?, ?)", row)
        return row[1]


_WORTH_STORING = 1000  # characters


class TokenCounter:
    def __init__(self, name: str) -> None:
        self.name = name
        self._counts = _ByText("tokens", name, "counts")

    @functools.cached_property
    def _encode(self) -> Encode:
        return load_tokenizer(self.name)

    def _count(self, text: str) -> int:
        return len(self._encode(text))

    def __call__(self, text: str) -> int:
        return self._count(text) if len(text) < _WORTH_STORING else self._counts.get(text, self._count)

    def after(self, head: str, tail: str) -> int:
        """Return how many tokens `tail` adds to `head`."""
        end = head[seam(head) :]
        return self(end + tail) - self(end)


class Embedder:
    def __init__(self, name: str, trust_remote_code: bool = False) -> None:
        self.name = name
        self._trust = trust_remote_code
        # E5 models are trained with a prefix; `query:` is the one for symmetric similarity.
        self._prefix = "query: " if "e5-" in name.rpartition("/")[2].lower() else ""
        vectors = _ByText("embeddings", name, "vectors")
        self.vector = functools.cache(lambda text: np.frombuffer(vectors.get(text, self._embed), dtype=np.float16))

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

    def _embed(self, text: str) -> bytes:
        # One text at a time: padding in a batch would make a vector depend on its neighbours.
        vector = self._model.encode(self._prefix + text, normalize_embeddings=True, show_progress_bar=False)
        return bytes(vector.astype(np.float16).tobytes())

    def matrix(self, texts: Sequence[str]) -> np.ndarray:
        return np.stack([self.vector(text) for text in texts]).astype(np.float64)

    def cosines(self, query: str, matrix: np.ndarray) -> np.ndarray:
        return np.asarray((matrix * self.vector(query).astype(np.float64)).sum(axis=1))
