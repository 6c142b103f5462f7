"""The published LongCodeU data: `data/<TASK>/<id>.jsonl`, with prompts that are sent as they are."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath
from typing import Any

from lm_eval_longcode.data.official.answers import as_sources, read_answer
from lm_eval_longcode.data.official.jsonl import read_records
from lm_eval_longcode.data.sample import DatasetInfo, Entry, Sample
from lm_eval_longcode.data.stores import Store
from lm_eval_longcode.data.trees import text_hash
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.prompts import longcodeu as wording
from lm_eval_longcode.scoring.functions import find_functions
from lm_eval_longcode.tasks import BUDGETS, LONGCODEU_KINDS, WINDOWS

HUB_ID = "longcodeu/longcodeu-dataset"
DOWNLOADS = 4  # at once
_FIELDS = ("id", "context_length", "prompt", "ans")
_LENGTH = re.compile(r"\s*\d+\s*k?\s*[~～〜-]\s*(\d+)\s*k\s*", re.IGNORECASE)
_HEADER = re.compile(r"The long Python source codes are as follows:|The multiple natural language documentations:")
_LABEL = re.compile(
    r"The given programming requirement:|The given function is:|The programming requirement of the \S+ function is:|"
    r"The target function is:|The API name:"
)


class OfficialLongCodeU:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._files: dict[str, list[str]] = {}
        for name in sorted(store.sizes):
            path = PurePosixPath(name)
            if path.suffix == ".jsonl" and path.parent.name.lower() in LONGCODEU_KINDS:
                self._files.setdefault(path.parent.name.lower(), []).append(name)
        if not self._files:
            raise LongcodeError(
                f"{store.name} has no data/<TASK>/<id>.jsonl. Give a copy of {HUB_ID} as official_dataset."
            )
        listing = [(name.split("/")[-2:], store.sizes[name]) for names in self._files.values() for name in names]
        self.info = DatasetInfo(store.name, text_hash(json.dumps(listing)), "official")
        self._places: dict[str, tuple[str, str]] = {}

    def kinds(self) -> list[str]:
        return [kind for kind in LONGCODEU_KINDS if kind in self._files]

    def file_count(self, kind: str) -> int:
        return len(self._files.get(kind, ()))

    def entries(self, kind: str) -> Iterator[Entry]:
        """Files are downloaded as the entries are taken. Small and large ones take turns, to balance a prefix."""
        by_size = sorted(self._files.get(kind, ()), key=lambda name: (self._store.sizes[name], name))
        step = -(-len(by_size) // len(WINDOWS))
        names = [name for first in range(step) for name in by_size[first::step]]
        start = 0
        while start < len(names):
            batch = names[start : start + (1 if start < 2 * DOWNLOADS else 2 * DOWNLOADS)]
            start += len(batch)
            with ThreadPoolExecutor(DOWNLOADS) as pool:
                paths = list(pool.map(self._store.path, batch))
            for name, path in zip(batch, paths, strict=True):
                for place, record in read_records(path, name, _FIELDS):
                    yield self._entry(kind, name, place, record)

    def _entry(self, kind: str, name: str, place: str, record: dict[str, Any]) -> Entry:
        label = _LENGTH.fullmatch(str(record["context_length"]))
        if label is None or (length := f"{label[1]}k") not in WINDOWS:
            raise LongcodeError(f"{place}: context_length {record['context_length']!r} is not a bucket such as 0~8K.")
        if not isinstance(record["prompt"], str) or not record["prompt"]:
            raise LongcodeError(f"{place}: `prompt` is not a text. Give a copy of the published dataset.")
        try:
            read_answer(kind, record["ans"])
        except ValueError as error:
            raise LongcodeError(
                f"{place}: cannot read `ans` ({error}): {record['ans']!r:.200}. "
                "docs/official.md lists the known shapes."
            ) from None
        sample_id = f"{kind}-{record['id']}"
        if self._places.setdefault(sample_id, (name, place)) != (name, place):
            raise LongcodeError(f"{place} and {self._places[sample_id][1]} have the same id. Remove one of them.")
        return Entry(sample_id, kind, "", "python", sample_id, BUDGETS[length], length)

    def fetch(self, entries: Sequence[Entry]) -> None:
        """An entry exists only once its file is here."""

    def load(self, entry: Entry) -> Sample:
        name, wanted = self._places[entry.id]
        record = next(r for place, r in read_records(self._store.path(name), name, _FIELDS) if place == wanted)
        preamble, context, question, anchor = _split(record["prompt"], has_anchor=entry.kind not in ("cu_p", "cu_dfa"))
        gold = shown = read_answer(entry.kind, record["ans"])
        if entry.kind not in ("cu_p", "cu_dfa", "ldu"):
            gold = as_sources(gold, (context or question).replace("\r\n", "\n"), anchor.replace("\r\n", "\n"))
            shown = [find_functions(item)[0].source for item in gold]
        return Sample(entry, preamble, context, question, anchor, tuple(gold), (), wording.reply(entry.kind, shown))

    def licence_texts(self) -> dict[str, str]:
        return {}


def _split(prompt: str, has_anchor: bool) -> tuple[str, str, str, str]:
    """A prompt is an instruction, a header, the context, a labelled anchor, and the instruction again."""
    header = _HEADER.search(prompt)
    opening = prompt[: header.start()].strip()[:120] if header else ""
    again = prompt.rfind(opening, header.end()) if header and opening else -1
    if header is None or again < 0:
        return "", "", prompt, ""
    labels = list(_LABEL.finditer(prompt, header.end(), again)) if has_anchor else []
    end, anchor = (labels[-1].start(), prompt[labels[-1].end() : again]) if labels else (again, "")
    anchor = re.sub(r"\A\s*```(?:python\n)?|```\s*\Z", "", anchor).strip("\n")
    return prompt[: header.end()], prompt[header.end() : end], prompt[end:], anchor
