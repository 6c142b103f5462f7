"""The published LongCodeU data: `data/<TASK>/<id>.jsonl`, with prompts that are sent as they are."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath
from typing import Any

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.sample import DatasetInfo, Entry, Sample
from lm_eval_longcode.datasets.official.jsonl import read_records
from lm_eval_longcode.datasets.stores import Store
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS, kinds_of
from lm_eval_longcode.suites import version1 as v1
from lm_eval_longcode.suites.longcodeu.official import PROMPT_VERSION, make_sample, read_answer
from lm_eval_longcode.suites.longcodeu.suite import LONGCODEU

HUB_ID = "longcodeu/longcodeu-dataset"
DOWNLOADS = 4  # at once
_FIELDS = ("id", "context_length", "prompt", "ans")
_LENGTH = re.compile(r"\s*\d+\s*k?\s*[~～〜-]\s*(\d+)\s*k\s*", re.IGNORECASE)
_KINDS = [kind.name for kind in kinds_of(LONGCODEU)]
_BUDGETS = v1.LONGCODEU_RULES.budgets


class OfficialLongCodeU:
    rules = v1.RULES

    def __init__(self, store: Store) -> None:
        self._store = store
        self._files: dict[str, list[str]] = {}
        for name in sorted(store.sizes):
            path = PurePosixPath(name)
            if path.suffix == ".jsonl" and path.parent.name.lower() in _KINDS:
                self._files.setdefault(path.parent.name.lower(), []).append(name)
        if not self._files:
            raise LongcodeError(
                f"{store.name} has no data/<TASK>/<id>.jsonl. Give a copy of {HUB_ID} as official_dataset."
            )
        listing = [(name.split("/")[-2:], store.sizes[name]) for names in self._files.values() for name in names]
        self.info = DatasetInfo(store.name, text_hash(json.dumps(listing)), PROMPT_VERSION)
        self._places: dict[str, tuple[str, str]] = {}

    def kinds(self) -> list[str]:
        return [kind for kind in _KINDS if kind in self._files]

    def file_count(self, kind: str) -> int:
        return len(self._files.get(kind, ()))

    def entries(self, kind: str) -> Iterator[Entry]:
        """Yield a task's samples, downloading as they are taken. Small and large files take turns, for `--limit`."""
        by_size = sorted(self._files.get(kind, ()), key=lambda name: (self._store.sizes[name], name))
        step = math.ceil(len(by_size) / len(_BUDGETS))
        names = [name for first in range(step) for name in by_size[first::step]]
        start = 0
        while start < len(names):
            # The first files come one by one, so that a small limit downloads no more than it needs.
            batch_size = 1 if start < 2 * DOWNLOADS else 2 * DOWNLOADS
            batch = names[start : start + batch_size]
            start += len(batch)
            with ThreadPoolExecutor(DOWNLOADS) as pool:
                paths = list(pool.map(self._store.path, batch))
            for name, path in zip(batch, paths, strict=True):
                for place, record in read_records(path, name, _FIELDS):
                    yield self._entry(kind, name, place, record)

    def _entry(self, kind: str, name: str, place: str, record: dict[str, Any]) -> Entry:
        label = _LENGTH.fullmatch(str(record["context_length"]))
        if label is None or (length := f"{label[1]}k") not in _BUDGETS:
            raise LongcodeError(f"{place}: context_length {record['context_length']!r} is not a bucket such as 0~8K.")
        if not isinstance(record["prompt"], str) or not record["prompt"]:
            raise LongcodeError(f"{place}: `prompt` is not a text. Give a copy of the published dataset.")
        try:
            read_answer(KINDS[kind], record["ans"])
        except ValueError as error:
            raise LongcodeError(
                f"{place}: cannot read `ans` ({error}): {record['ans']!r:.200}. "
                "docs/official.md lists the known shapes."
            ) from None
        sample_id = f"{kind}-{record['id']}"
        if self._places.setdefault(sample_id, (name, place)) != (name, place):
            raise LongcodeError(f"{place} and {self._places[sample_id][1]} have the same id. Remove one of them.")
        return Entry(sample_id, kind, "", "python", sample_id, _BUDGETS[length], length)

    def fetch(self, entries: Sequence[Entry]) -> dict[Entry, str]:
        return {}  # An entry exists only once its file is here.

    def load(self, entry: Entry) -> Sample:
        name, wanted = self._places[entry.id]
        record = next(r for place, r in read_records(self._store.path(name), name, _FIELDS) if place == wanted)
        return make_sample(entry, record["prompt"], record["ans"])

    def licence_texts(self) -> dict[str, str]:
        return {}
