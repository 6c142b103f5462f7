"""Whether a page may hold a section's code, and where that code is found."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.datasets import Dataset, Entry, select
from lm_eval_longcode.datasets.recipe import Recipe
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.suites.releases import RELEASES
from lm_eval_longcode.suites.source_lookup import SourceLookup
from lm_eval_longcode.suites.tasks import task_name

_LOCATIONS = ("dataset", "dataset_revision", "official_dataset", "repos_dir")


class CodeRequest(NamedTuple):
    """The user's leave to put any dataset's code into the page, and to download what that takes."""

    datasets: Sequence[str] = ()  # where to look, before the place that the run names


class SectionCode:
    """Without a request, only a built-in dataset is read, and only as far as its sources are in the cache."""

    def __init__(self, section: Section, request: CodeRequest | None) -> None:
        self._section = section
        logged = section.runs[0].settings.options
        self._options = Options(**{key: logged[key] for key in _LOCATIONS})
        recipes = (Recipe(release.folder) for release in RELEASES)
        self._built_in = next((recipe for recipe in recipes if recipe.info.hash == section.hash), None)
        self._may_download = request is not None
        self.is_withheld = not (self._built_in or section.official or request)
        self._fault = ""  # why code that was requested is missing
        self._dataset: Dataset | None = self._built_in
        if request and not self._built_in:
            self._dataset = self._open(request)
        self._entries: dict[str, dict[str, Entry]] = {}
        self._lookups: dict[str, SourceLookup] = {}  # of the last context only

    @property
    def note(self) -> str:
        if self.is_withheld:
            return (
                f"{self._section.dataset} is not a built-in dataset, so index.html leaves out the texts of "
                f"{self._section.suite.title} that may hold its code. --include-code puts them in."
            )
        return self._fault and f"index.html lacks functions of {self._section.title}. {self._fault}"

    def lookup(self, record: Record) -> SourceLookup | None:
        """Return the functions of a sample's context, if they are at hand. Ask for one context's samples in a row."""
        if self._dataset and record.context_id not in self._lookups:
            try:
                self._lookups = self._load(self._dataset, record)
            except LongcodeError as error:
                self._fault = str(error)
        return self._lookups.get(record.context_id)

    def command(self, record: Record) -> str:
        """Return the command that prints a sample."""
        words = ["longcode", "show", record.id]
        if record.official:
            words += ["--task", task_name(record.kind, official=True)]
        elif not self._built_in:
            words += ["--dataset", self._options.dataset or self._section.dataset]
        return shlex.join(words)

    def _load(self, dataset: Dataset, record: Record) -> dict[str, SourceLookup]:
        if record.kind not in self._entries:
            self._entries[record.kind] = {entry.id: entry for entry in dataset.entries(record.kind)}
        entry = self._entries[record.kind].get(record.id)
        if entry and (self._may_download or (self._built_in and self._built_in.is_fetched(entry))):
            return {record.context_id: SourceLookup(dataset.load(entry))}
        return {}

    def _open(self, request: CodeRequest) -> Dataset | None:
        task = self._section.runs[0].settings.task
        for name in request.datasets:
            dataset = select(task, replace(self._options, dataset=name, dataset_revision=None)).dataset
            if dataset.info.hash == self._section.hash:
                return dataset
        try:
            dataset = select(task, self._options).dataset
        except LongcodeError as error:
            self._fault = f"{error} If the dataset has moved, give it with --dataset."
            return None
        if dataset.info.hash == self._section.hash:
            return dataset
        self._fault = (
            f"The run was made on the hash {self._section.hash}, and {dataset.info.name} now has {dataset.info.hash}. "
            "Give the run's dataset with --dataset."
        )
        return None
