"""The cache of finished stages, which lets a build resume and repeat quickly."""

from __future__ import annotations

import gzip
import hashlib
import json
import zlib
from collections.abc import Callable
from typing import Any

from lm_eval_longcode.data.cache import atomic_file, cache_dir


def cached(stage: str, key: object, compute: Callable[[], Any]) -> Any:
    """The JSON value of `compute()`, made once for each `key`, which must hold all that it depends on."""
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:32]
    path = cache_dir("builder", stage) / f"{digest}.json.gz"
    try:
        return json.loads(gzip.decompress(path.read_bytes()))
    except (OSError, EOFError, ValueError, zlib.error):
        pass
    text = json.dumps(compute())
    with atomic_file(path) as draft:
        draft.write_bytes(gzip.compress(text.encode(), compresslevel=3))
    return json.loads(text)
