"""A pinned source with the files that questions may use."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from dataset_builder.analysis.language import CodeTree
from lm_eval_longcode.core.sample import Source


@dataclass
class Project:
    """Paths are relative to the source's root. Tests, generated and vendored files are left out."""

    source: Source
    code: dict[str, CodeTree] = field(default_factory=dict)  # by language; no tree is empty
    prose: dict[str, str] = field(default_factory=dict)
    licences: dict[str, str] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    uncommitted: list[str] = field(default_factory=list)  # those of its files that no commit holds as they are
    only: str | None = None  # the one suite that may use it
    warnings: list[str] = field(default_factory=list)  # each goes on after the source's name
    unsupported: Counter[str] = field(default_factory=Counter)  # files by language; counted only if there is no code

    def files(self) -> dict[str, str]:
        """Return the files that a sample may show, and the licences. Configuration is not among them."""
        texts = {path: text for tree in self.code.values() for path, text in tree.texts.items()}
        return texts | self.prose | self.licences
