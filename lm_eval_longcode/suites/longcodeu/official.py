"""The published LongCodeU data: `data/<TASK>/<id>.jsonl`, with prompts that are sent as they are."""

import contextlib
import json
import math
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.layout import dedent
from lm_eval_longcode.core.sample import Anchor, DatasetInfo, Entry, Sample
from lm_eval_longcode.datasets.stores import Store, read_records
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.scoring.functions import find_functions
from lm_eval_longcode.scoring.names import definition_names
from lm_eval_longcode.suites import KINDS, Kind, kinds_of
from lm_eval_longcode.suites.longcodeu.suite import LONGCODEU, anchor_name_in

HUB_ID = "longcodeu/longcodeu-dataset"
DOWNLOADS = 4  # at once
_FIELDS = ("id", "context_length", "prompt", "ans")
_LENGTH = re.compile(r"\s*\d+\s*k?\s*[~～〜-]\s*(\d+)\s*k\s*", re.IGNORECASE)
_KINDS = [kind.name for kind in kinds_of(LONGCODEU)]


class OfficialLongCodeU:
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
        step = math.ceil(len(by_size) / len(LONGCODEU.budgets))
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
        if label is None or (length := f"{label[1]}k") not in LONGCODEU.budgets:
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
        return Entry(sample_id, kind, "", "python", sample_id, LONGCODEU.budgets[length], length)

    def fetch(self, entries: Sequence[Entry]) -> dict[Entry, str]:
        return {}  # An entry exists only once its file is here.

    def load(self, entry: Entry) -> Sample:
        name, wanted = self._places[entry.id]
        record = next(r for place, r in read_records(self._store.path(name), name, _FIELDS) if place == wanted)
        return make_sample(entry, record["prompt"], record["ans"])

    def licence_texts(self) -> dict[str, str]:
        return {}


def open_dataset(store: Store, repos_dir: str | None) -> OfficialLongCodeU:
    return OfficialLongCodeU(store)


_NAME = re.compile(r"[^\W\d][\w.]*")


def _is_source(text: Any) -> bool:
    return isinstance(text, str) and bool(find_functions(text))


def read_answer(kind: Kind, ans: Any) -> list[str]:
    """Return names, lines, sources or a page. Raise ValueError for any other shape."""
    if isinstance(ans, str) and ans.lstrip()[:1] in ("[", "{", '"'):
        with contextlib.suppress(ValueError):
            ans = json.loads(ans)
    if isinstance(ans, dict):
        ans = [_item_of_pair(kind, key, value) for key, value in ans.items()]
    elif isinstance(ans, str):
        ans = _items_of_text(kind, ans)
    if not isinstance(ans, list) or not ans or not all(isinstance(item, str) and item.strip() for item in ans):
        raise ValueError("it is no string, list of strings or dict, or it is empty")
    if kind.has_one_answer and len(ans) > 1:
        raise ValueError("it has several items, and this task has one")
    not_names = [item for item in ans if not _NAME.fullmatch(item)]
    if (kind.answer == "names" and not_names) or (kind.answer == "functions" and not all(map(_is_source, not_names))):
        raise ValueError("an item is neither a function's name nor its source")
    return [item.replace("\r\n", "\n") for item in ans]


def _items_of_text(kind: Kind, text: str) -> list[str] | None:
    if kind.answer == "page":
        return [text]
    if kind.answer == "lines":
        return [line for line in text.split("\n") if line.strip()]
    if kind.answer == "functions" and (functions := find_functions(text)):
        return [function.source for function in functions]
    return definition_names(text)


def _item_of_pair(kind: Kind, key: str, value: Any) -> Any:
    """Return the side of a dict's pair that is the answer. The other is a number, a score or a title."""
    if key.strip().isdecimal():
        return value
    if kind.answer == "page":
        return value if isinstance(value, str) and len(value) > len(key) else key
    return value if kind.answer == "functions" and _is_source(value) else key


def as_sources(items: list[str], context: str, anchor: str) -> list[str]:
    """Replace each name by all its definitions in the context, or else the anchor, or else an empty function."""
    if all(map(_is_source, items)):
        return items
    found = [find_functions(text, nested=True) for text in (context, anchor)]

    def sources(name: str) -> str:
        for functions in found:
            if same := [dedent(function.source) for function in functions if function.name == name]:
                return "\n\n".join(dict.fromkeys(same))
        return f"def {name}():\n    ..."

    return [item if _is_source(item) else sources(item.rpartition(".")[2]) for item in items]


PROMPT_VERSION = "official"
_HEADER = re.compile(r"The long Python source codes are as follows:|The multiple natural language documentations:")
_LABEL = re.compile(
    r"The given programming requirement:|The given function is:|The programming requirement of the \S+ function is:|"
    r"The target function is:|The API name:"
)


class _Parts(NamedTuple):
    preamble: str
    context: str
    question: str
    anchor: str


def make_sample(entry: Entry, prompt: str, ans: Any) -> Sample:
    kind = KINDS[entry.kind]
    parts = _split(prompt, has_anchor=kind.answer in ("functions", "page"))
    gold = shown = read_answer(kind, ans)
    anchor = Anchor(parts.anchor)
    if kind.answer == "functions":
        code, anchor_code = (text.replace("\r\n", "\n") for text in (parts.context or parts.question, parts.anchor))
        gold = as_sources(gold, code, anchor_code)
        shown = [find_functions(item)[0].source for item in gold]
        if not kind.has_one_answer:
            functions = find_functions(anchor_code)
            anchor = Anchor(parts.anchor, functions[0].name if functions else anchor_name_in(parts.question))
    return Sample(
        entry,
        preamble=parts.preamble,
        context=parts.context,
        question=parts.question,
        anchor=anchor,
        gold=tuple(gold),
        neutral=(),
        reference=kind.format_reply(shown),
    )


def _split(prompt: str, has_anchor: bool) -> _Parts:
    """A prompt is an instruction, a header, the context, a labelled anchor, and the instruction again."""
    header = _HEADER.search(prompt)
    opening = prompt[: header.start()].strip()[:120] if header else ""
    again = prompt.rfind(opening, header.end()) if header and opening else -1
    if header is None or again < 0:
        return _Parts("", "", prompt, "")
    labels = list(_LABEL.finditer(prompt, header.end(), again)) if has_anchor else []
    end, anchor = (labels[-1].start(), prompt[labels[-1].end() : again]) if labels else (again, "")
    anchor = re.sub(r"\A\s*```(?:python\n)?|```\s*\Z", "", anchor).strip("\n")
    return _Parts(prompt[: header.end()], prompt[header.end() : end], prompt[end:], anchor)
