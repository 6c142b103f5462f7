"""What a build keeps, so that it resumes and repeats quickly: finished stages, token counts and embeddings."""

from __future__ import annotations

import ast
import contextlib
import functools
import gzip
import hashlib
import importlib.metadata
import json
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import dataset_builder
import lm_eval_longcode
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.tokens import Encode, load_tokenizer, seam
from lm_eval_longcode.datasets.cache import atomic_file, cache_dir
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.languages import LANGUAGES

_PACKAGES = {package.__name__: Path(str(package.__file__)).parent for package in (dataset_builder, lm_eval_longcode)}


def module_hash(*modules: str) -> str:
    """Hash the code of these modules. Comments, docstrings and formatting do not count."""
    return text_hash("".join(_code(module) for module in modules))


def closure_hash(*modules: str) -> str:
    """Hash the code of these modules and of all of ours that they import, directly or not."""
    found: set[str] = set()
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in found and _file(module):
            found.add(module)
            waiting += _imported_modules(module)
    return module_hash(*sorted(found))


def model_hash(name: str) -> str:
    """Hash a tokenizer's or an embedder's name. One that is given as a path is another once its files change."""
    path = Path(name).expanduser()
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return text_hash(
        name + "".join(f" {f.name} {f.stat().st_size} {f.stat().st_mtime_ns}" for f in files if f.is_file())
    )


@functools.cache
def library_versions() -> list[str]:
    """Return the versions of the libraries whose results decide which questions are asked."""
    versions = []
    for name in ("rapidfuzz", "tree-sitter", *(f"tree-sitter-{language.name}" for language in LANGUAGES)):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{name} {importlib.metadata.version(name)}")
    return versions


def _file(module: str) -> Path | None:
    package, *parts = module.split(".")
    if package not in _PACKAGES:
        return None
    path = _PACKAGES[package].joinpath(*parts)
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


@functools.cache
def _syntax(module: str) -> ast.Module:
    file = _file(module)
    return ast.parse(file.read_bytes() if file else "")


@functools.cache
def _code(module: str) -> str:
    tree = _syntax(module)
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef)) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
    return ast.unparse(tree)


def _imported_modules(module: str) -> Iterator[str]:
    """Yield each name that may be a module, since `from a import b` does not say whether `a.b` is one."""
    for node in ast.walk(_syntax(module)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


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


def cached(stage: str, key: object, compute: Callable[[], object]) -> Any:
    """Return the JSON value of `compute()`, which is called once for each `key`."""
    entry = Stage(stage, key)
    value = entry.load()
    return entry.store(compute()) if value is None else value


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
