"""What every kind of stored dataset offers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Protocol

from lm_eval_longcode.core.sample import DatasetInfo, Entry, Sample
from lm_eval_longcode.releases import Rules


class Dataset(Hashable, Protocol):
    info: DatasetInfo
    rules: Rules

    def kinds(self) -> Sequence[str]:
        """Return the task kinds that have at least one sample."""

    def entries(self, kind: str) -> Iterable[Entry]:
        """Return a task's samples in their published order."""

    def fetch(self, entries: Sequence[Entry]) -> Mapping[Entry, str]:
        """Download what `load` will need for these entries. Return those that it will fail for, each with why."""

    def load(self, entry: Entry) -> Sample:
        """Return the sample with its text, or raise `SampleError` if this one sample cannot be had."""

    def licence_texts(self) -> Mapping[str, str]:
        """Return the sources' licence files, by `<source name>/<file name>`."""
