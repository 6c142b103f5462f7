"""The types that every loader gives, and that everything after the loaders takes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class Entry:
    """What is known of a sample before any text is fetched."""

    id: str
    kind: str
    repo: str
    language: str  # python, typescript or javascript
    context_id: str  # samples with one context_id share `preamble + context`, or a file tree
    max_gen_toks: int
    length: str | None = None
    prompt_tokens: int | None = None  # by the dataset's tokenizer
    depth: float | None = None


@dataclass(frozen=True)
class Sample:
    """One question, with its text.

    For GraphCode `context` is the manual of the tools under the default options, `files` is the
    tree that they show, and `details` is the published record.
    For DRA `details` may name the calls that are `resolved_elsewhere`.
    """

    entry: Entry
    preamble: str
    context: str
    question: str
    anchor: str
    gold: tuple[str, ...]
    neutral: tuple[str, ...]
    reference: str  # a perfect reply
    files: Mapping[str, str] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def prompt(self) -> str:
        return self.preamble + self.context + self.question


@dataclass(frozen=True)
class DatasetInfo:
    name: str
    hash: str  # a recipe and its export have the same
    prompt_version: str
    sources: Sequence[Mapping[str, Any]] = ()  # `Source` fields
    build: Mapping[str, Any] = field(default_factory=dict)  # settings, and what each filter dropped


class Dataset(Protocol):
    info: DatasetInfo

    def kinds(self) -> Sequence[str]:
        """Those that have samples."""

    def entries(self, kind: str) -> Iterable[Entry]:
        """A task's samples in their published order."""

    def fetch(self, entries: Sequence[Entry]) -> None:
        """Download what `load` will need for these."""

    def load(self, entry: Entry) -> Sample:
        """May raise `SampleError`."""

    def licence_texts(self) -> Mapping[str, str]:
        """The sources' licence files, by `<source name>/<file name>`."""
