"""The types that every loader gives, and that everything after the loaders takes; and the names of lengths."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lm_eval_longcode.errors import LongcodeError

WINDOWS = {
    "2k": 2048,
    "4k": 4096,
    "8k": 8192,
    "16k": 16384,
    "32k": 32768,
    "64k": 65536,
    "128k": 131072,
    "256k": 262144,
    "512k": 524288,
    "1m": 1048576,
}
# Of a suite that names no others. The longer ones cost real money, so they run only on request.
DEFAULT_LENGTHS = ("8k", "16k", "32k", "64k", "128k")


def parse_lengths(value: object) -> tuple[str, ...]:
    """Return bucket names, shortest first, from a list or a string. `8K`, `8k` and `8192` are the same."""
    items = value if isinstance(value, (list, tuple)) else [value]
    words = [word for item in items for word in str(item).lower().replace(",", " ").split()]
    if words == ["all"]:
        return tuple(WINDOWS)
    spellings = {
        spelling: name for name, window in WINDOWS.items() for spelling in (name, str(window), f"{window // 1024}k")
    }
    if not words or any(word not in spellings for word in words):
        raise LongcodeError(f"Wrong lengths {value!r}. Choose from: {', '.join(WINDOWS)}, or all.")
    chosen = {spellings[word] for word in words}
    return tuple(name for name in WINDOWS if name in chosen)


def parse_tokens(value: object) -> int:
    """Return a number of tokens that is written as `32768`, `32k` or `1m`."""
    written = re.fullmatch(r"([1-9]\d*)([km]?)", str(value).strip().lower())
    if written is None:
        raise LongcodeError(f"{value!r} is not a number of tokens. Write it as 32768 or 32k.")
    return int(written[1]) * {"": 1, "k": 1024, "m": 1024 * 1024}[written[2]]


@dataclass(frozen=True)
class Entry:
    """What is known of a sample before any text is fetched."""

    id: str
    kind: str
    repo: str
    language: str
    context_id: str  # samples with one context_id share `preamble + context`, or a file tree
    max_gen_toks: int
    length: str | None = None
    prompt_tokens: int | None = None  # by the dataset's tokenizer
    depth: float | None = None
    question_id: str | None = None  # the same for the samples that ask one question at several lengths


@dataclass(frozen=True)
class Anchor:
    """The function, variable or API that a question is about. What the question does not tell is empty."""

    text: str = ""  # its source, signature, description or name, as the question shows it
    name: str = ""
    qualname: str = ""
    path: str = ""
    variable: str = ""


@dataclass(frozen=True)
class Hop:
    """The gold functions that are a given number of calls away from the anchor."""

    names: tuple[str, ...]
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Probe:
    """A stretch of a sample's `question` whose likelihood depends on one definition in its context."""

    name: str  # of the function
    start: int  # the target is `question[start:end]`
    end: int
    lead: str  # the probe's own text before the target
    definition: str  # the function's source, as the context shows it
    distance: int  # tokens from the definition to the target, by the dataset's tokenizer


@dataclass(frozen=True)
class Sample:
    """One question, with its text.

    For an agent, `context` is the manual of the tools under the default options, and `files` is the tree that
    they show. For a sample that is scored by likelihood, `question` is the text that holds its `probes`, and maybe
    those of other samples, and `twin` is `context` with the names deranged among the definitions.
    """

    entry: Entry
    preamble: str
    context: str
    question: str
    anchor: Anchor
    gold: tuple[str, ...]
    neutral: tuple[str, ...]
    reference: str  # a perfect reply
    files: Mapping[str, str] = field(default_factory=dict)
    hops: tuple[Hop, ...] = ()
    resolved_elsewhere: tuple[str, ...] = ()  # names that the anchor calls, but whose calls leave the project
    source_date: str | None = None
    twin: str = ""
    probes: tuple[Probe, ...] = ()
    evidence_recall: float | None = None  # of a retrieved context, the share of the evidence that it shows

    @property
    def prompt(self) -> str:
        return self.preamble + self.context + self.question


@dataclass(frozen=True)
class Source:
    """A project, pinned to one version."""

    name: str
    url: str  # a package URL, a git URL, or a folder's name
    sha256: str  # of the package file; for a snapshot, of the table of its files
    filename: str | None = None  # the package file; None if the recipe keeps a snapshot
    commit: str | None = None
    licence: str = "unknown"
    first_release: str | None = None
    date: str | None = None


@dataclass(frozen=True)
class DatasetInfo:
    name: str
    hash: str  # a recipe and its export have the same
    prompt_version: str
    sources: Sequence[Source] = ()
    build: Mapping[str, Any] = field(default_factory=dict)  # the builder's settings and counts, for people to read
