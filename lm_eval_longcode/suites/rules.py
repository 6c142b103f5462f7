"""The rules that are frozen with a prompt version: wording, buckets, tools and file filter."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from lm_eval_longcode.agent.setup import Wording
from lm_eval_longcode.core.file_filter import FileFilter
from lm_eval_longcode.core.sample import Entry, Sample
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS

OpenFiles = Callable[[str], Mapping[str, str]]  # from a source's name, its files' texts


class MismatchError(Exception):
    """The sources' files do not give the text whose hash the recipe holds."""

    def __init__(self, what: str, source: str | None = None) -> None:
        super().__init__(what)
        self.what, self.source = what, source  # None stands for the sample's own project


class Renderer(Protocol):
    """Rebuilds one suite's samples from a recipe's rows."""

    def sources_of(self, entry: Entry) -> Iterable[str]:
        """Return the names of the sources whose files the sample shows."""

    def render(self, entry: Entry, row: Any) -> Sample:
        """Return the sample of a row, or raise `MismatchError`."""


class ExportTables(Protocol):
    """The tables of an export that several samples share."""

    def tree(self, context_id: str) -> Mapping[str, str]: ...

    def context(self, context_id: str) -> str: ...


@dataclass(frozen=True)
class SuiteRules:
    wording: Wording
    open_renderer: Callable[[Any, OpenFiles], Renderer]  # from all of a recipe's rows
    read_export_row: Callable[[Entry, Any, ExportTables], Sample]
    shared_table: str | None = None  # the config of an export that `read_export_row` reads beside the task's own
    budgets: Mapping[str, int] = field(default_factory=dict)  # the buckets, shortest first, with their reply budgets


@dataclass(frozen=True)
class Rules:
    name: str  # a dataset's `prompt_version`
    files: FileFilter
    suites: Mapping[str, SuiteRules]

    def for_kind(self, kind: str) -> SuiteRules:
        suite = KINDS[kind].suite
        if suite.name not in self.suites:
            raise LongcodeError(
                f"A dataset of prompt version {self.name} has no {suite.title} tasks. Leave `dataset` out to use "
                f"{suite.default_dataset}, or run those tasks in a command of their own."
            )
        return self.suites[suite.name]
