"""The cache of finished stages, which lets a build resume and repeat quickly."""

from __future__ import annotations

import gzip
import hashlib
import json
import zlib
from collections.abc import Callable
from typing import Any

from lm_eval_longcode.datasets.cache import atomic_file, cache_dir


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
