"""Counts of a dataset's samples by task, bucket, depth and repository."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from lm_eval_longcode.core.sample import WINDOWS, Entry
from lm_eval_longcode.core.tables import markdown

_DEPTHS = ("0-0.2", "0.2-0.4", "0.4-0.6", "0.6-0.8", "0.8-1")


def count_tables(entries: Sequence[Entry]) -> str:
    lengths = [length for length in WINDOWS if any(entry.length == length for entry in entries)]
    tables = [
        _table(entries, "task", ["samples"], lambda entry: "samples"),
        _table(entries, "bucket", lengths, lambda entry: entry.length),
        _table(entries, "depth", _DEPTHS, _depth_label),
        _table(entries, "repository", sorted({entry.repo for entry in entries}), lambda entry: entry.repo),
    ]
    return "\n".join(table for table in tables if table)


def _depth_label(entry: Entry) -> str | None:
    if entry.depth is None:
        return None
    return _DEPTHS[min(len(_DEPTHS) - 1, int(entry.depth * len(_DEPTHS)))]


def _table(entries: Sequence[Entry], title: str, labels: Sequence[str], label_of: Callable[[Entry], str | None]) -> str:
    counts = Counter((label_of(entry), entry.kind) for entry in entries)
    all_kinds = dict.fromkeys(entry.kind for entry in entries)
    kinds = [kind for kind in all_kinds if any(counts[label, kind] for label in labels)]
    rows = [[label, *(str(counts[label, kind]) for kind in kinds)] for label in labels]
    return markdown([title, *kinds], rows) if kinds else ""
