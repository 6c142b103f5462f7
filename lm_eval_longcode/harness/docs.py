"""A task's samples as the harness sees them: documents that hold their fields, and none of their text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby, islice
from typing import Any

from lm_eval_longcode.agent.setup import TEXT_FIELDS
from lm_eval_longcode.datasets import Entry
from lm_eval_longcode.errors import LongcodeError, NoSamplesError


class Docs:
    """Entries are taken only as they are needed, since one may cost a download."""

    features: Mapping[str, Any] = {}  # `ConfigurableTask` reads this

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._pending: Iterator[Entry] = iter(entries)
        self._docs: list[dict[str, Any]] = []
        self.entries: dict[str, Entry] = {}
        self.added_fields: dict[str, dict[str, Any]] = {}  # by `process_docs`, for each id
        self.estimate: int | None = None  # stands for the length where finding it is not worth the downloads

    def __getitem__(self, index: int) -> dict[str, Any]:
        for entry in islice(self._pending, max(0, index + 1 - len(self._docs))):
            self.entries[entry.id] = entry
            self._docs.append(dict(vars(entry)))
        return self._docs[index]

    def __len__(self) -> int:
        return self.estimate or sum(1 for _ in iter(self))


def context_ranks(entries: Iterable[Entry], world_size: int) -> dict[str, int]:
    """Deal the contexts out to the processes, length by length."""
    ranks: dict[str, int] = {}
    contexts = sorted({(str(entry.length), entry.context_id) for entry in entries})
    for _, of_length in groupby(contexts, key=lambda context: context[0]):
        ranks |= {context_id: number % world_size for number, (_, context_id) in enumerate(of_length)}
    return ranks


def processed_docs(task: str, entries: Iterable[Entry], process_docs: Callable[[Any], Any]) -> Docs:
    """Return the samples that the user's function keeps, in its order. It may add fields, but change none."""
    import datasets

    by_id = {entry.id: entry for entry in entries}
    rows = process_docs(datasets.Dataset.from_list([dict(vars(entry)) for entry in by_id.values()]))
    if not isinstance(rows, (datasets.Dataset, list)):
        raise LongcodeError(f"`process_docs` of {task} returned {type(rows).__name__}. Return the `datasets.Dataset`.")
    added_fields: dict[str, dict[str, Any]] = {}
    for row in rows:
        if not isinstance(row, dict) or row.get("id") not in by_id:
            raise LongcodeError(f"`process_docs` of {task} returned a row that is no sample. Keep the field `id`.")
        if row["id"] in added_fields:
            raise LongcodeError(f"`process_docs` of {task} returned {row['id']} twice. Use `repeats` for more draws.")
        original = vars(by_id[row["id"]])
        for key, value in row.items():
            if key in TEXT_FIELDS or (key in original and value != original[key]):
                raise LongcodeError(
                    f"`process_docs` of {task} sets `{key}`. It may filter, reorder, and add fields of other names. "
                    "`doc_to_text` changes the prompt, and `max_gen_toks` in gen_kwargs the budget."
                )
        added_fields[row["id"]] = {key: value for key, value in row.items() if key not in original}
    if not added_fields:
        raise NoSamplesError(f"`process_docs` of {task} kept none of its {len(by_id)} samples.")
    docs = Docs([by_id[sample_id] for sample_id in added_fields])
    docs.added_fields = added_fields
    return docs
