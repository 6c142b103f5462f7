"""Whether the page may hold a section's code, where that code is found, and which function an item stands for."""

import functools
import json
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.datasets import Dataset, Entry, select
from lm_eval_longcode.datasets.recipe import Recipe
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.results.settings import RunSettings
from lm_eval_longcode.suites.releases import RELEASES
from lm_eval_longcode.suites.source_lookup import FunctionSource, SourceLookup
from lm_eval_longcode.suites.tasks import task_name

_LOCATIONS = ("dataset", "dataset_revision", "official_dataset", "repos_dir")
# The options that change what a model is shown.
_PROMPT_OPTIONS = ("context", "retrieved_tokens", "retriever", "layout", "search_code", "tool_protocol", "max_turns")
_MOST_NAMESAKES = 8  # whose code is shown for one name, unless more of them may be the gold


@functools.cache
def _releases() -> dict[str, Recipe]:
    """Return the built-in datasets, by their hashes."""
    recipes = (Recipe(release.folder) for release in RELEASES)
    return {recipe.info.hash: recipe for recipe in recipes}


class SectionCode:
    """Unless code is requested, only a built-in dataset is read, and only as far as its sources are in the cache."""

    def __init__(self, section: Section, is_requested: bool = False, places: Sequence[str] = ()) -> None:
        """`places` says where to look for the dataset, before the place that the run names."""
        self._section, self._may_download = section, is_requested
        self._built_in = _releases().get(section.settings.dataset_hash)
        self.is_withheld = not (self._built_in or section.is_official or is_requested)
        self.fault = ""  # why code is missing; it may quote a path, so it is for the terminal alone
        self._dataset: Dataset | None = self._built_in or (self._open(places) if is_requested else None)
        self._entries: dict[str, dict[str, Entry]] = {}
        self._lookups: dict[str, SourceLookup | None] = {}  # of the last context only

    def command(self, record: Record, settings: RunSettings, results: Path | None) -> str:
        """Return the command that prints a sample as a run was asked it. For a built-in dataset it needs no file."""
        where = ("--dataset", self._built_in.info.name) if self._built_in else ("--run", str(results))
        task = ("--task", task_name(record.kind, official=True)) if record.official else ()
        options = tuple(settings.options[name] for name in _PROMPT_OPTIONS)
        return f"longcode show {shlex.quote(record.id)} {_arguments((*where, *task), options)}"

    def find(self, record: Record, name: str) -> list[FunctionSource]:
        """Return a sample's functions of a name, if they are at hand. Ask for one context's samples in a row."""
        if self._dataset and record.context_id not in self._lookups:
            self._lookups = {record.context_id: self._load(self._dataset, record)}
        lookup = self._lookups.get(record.context_id)
        return lookup.find(name) if lookup else []

    def _load(self, dataset: Dataset, record: Record) -> SourceLookup | None:
        try:
            if record.kind not in self._entries:
                self._entries[record.kind] = {entry.id: entry for entry in dataset.entries(record.kind)}
            entry = self._entries[record.kind].get(record.id)
            if entry and (self._may_download or (self._built_in and self._built_in.is_fetched(entry))):
                return SourceLookup(dataset.load(entry))
        except LongcodeError as error:
            self.fault = str(error)
        return None

    def _open(self, places: Sequence[str]) -> Dataset | None:
        settings, logged = self._section.settings, self._section.runs[0].replicates[0].options
        own = Options.from_metadata({name: logged.get(name) for name in _LOCATIONS})
        for options in [*(replace(own, dataset=place, dataset_revision=None) for place in places), own]:
            try:
                dataset = select(settings.task, options).dataset
            except LongcodeError as error:
                if options is not own:
                    raise
                self.fault = f"{error} If the dataset has moved, give it with --dataset."
                return None
            if dataset.info.hash == settings.dataset_hash:
                return dataset
        self.fault = f"The run was made on the hash {settings.dataset_hash}, and {dataset.info.name} now has another."
        return None


@functools.lru_cache(maxsize=1024)
def _arguments(words: tuple[str, ...], options: tuple[object, ...]) -> str:
    given = dict(zip(_PROMPT_OPTIONS, options, strict=True))
    defaults = Options.from_metadata({"context": given["context"]})
    changed = {name: value for name, value in given.items() if value != getattr(defaults, name)}
    changed |= {"context": given["context"]} if given["context"] != Options.context else {}
    return shlex.join([*words, *(["--metadata", json.dumps(changed)] if changed else [])])


def namesakes(found: Sequence[FunctionSource], gold_files: Sequence[str], is_gold: bool) -> list[tuple[str, str]]:
    """Return the title and the source of the functions that have one name.

    Those that may be the gold come first, and are never left out: the ones in its files, or else the outermost.
    """
    outermost = min((len(each.function.parts) for each in found), default=0)
    likely = [each for each in found if each.function.path in gold_files]
    likely = likely or [each for each in found if len(each.function.parts) == outermost]
    most = max(_MOST_NAMESAKES, len(likely) if is_gold else 0)
    titled = [(str(function), source) for function, source in dict.fromkeys([*likely, *found])]
    others = [title for title, _ in titled[most:]]
    return titled[:most] + [(f"{len(others)} more of this name", "\n".join(others))] * bool(others)
