"""Reads a recipe: pinned sources, byte ranges and hashes, from which samples are rebuilt when needed."""

import functools
import hashlib
import json
import lzma
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from lm_eval_longcode.core.sample import Entry, Sample
from lm_eval_longcode.datasets.dataset import RECIPE, read_manifest
from lm_eval_longcode.datasets.sources import SourceGoneError, cached_package, open_source
from lm_eval_longcode.datasets.trees import ZipTree
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.releases import PROMPT_VERSIONS, stored_form
from lm_eval_longcode.suites.stored import MismatchError, Renderer

ROWS = "rows.json.xz"
SNAPSHOTS = "snapshots"
_FIX = "Copy or build the dataset again."


def dataset_hash(rows: bytes) -> str:
    return hashlib.sha256(rows).hexdigest()[:16]


class Recipe:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.info = read_manifest(folder / RECIPE.manifest, RECIPE).info
        self._wanted = PROMPT_VERSIONS[self.info.prompt_version].files
        self._sources = {source.name: source for source in self.info.sources}
        self._gone: dict[str, str] = {}  # the sources that their index does not give, each with its error
        self._renderers: dict[str, Renderer] = {}
        self._files = functools.lru_cache(maxsize=64)(self._open_files)

    @functools.cached_property
    def _rows(self) -> Mapping[str, Any]:
        """The tables of rows. Besides `samples`, the suites' renderers know what they hold."""
        try:
            data = lzma.decompress((self._folder / ROWS).read_bytes())
        except (OSError, lzma.LZMAError) as error:
            raise LongcodeError(f"{self._folder / ROWS} is missing or damaged. {_FIX}") from error
        if dataset_hash(data) != self.info.hash:
            raise LongcodeError(f"{self._folder / ROWS} does not belong to its {RECIPE.manifest}. {_FIX}")
        return dict(json.loads(data))

    @functools.cached_property
    def _samples(self) -> dict[str, Mapping[str, Any]]:
        return {row["id"]: row for row in self._rows["samples"]}

    @functools.cached_property
    def _entries(self) -> list[Entry]:
        return msgspec.convert(self._rows["samples"], list[Entry])

    def kinds(self) -> list[str]:
        return list(dict.fromkeys(entry.kind for entry in self._entries))

    def entries(self, kind: str) -> list[Entry]:
        return [entry for entry in self._entries if entry.kind == kind]

    def fetch(self, entries: Sequence[Entry]) -> dict[Entry, str]:
        missing = {}
        for entry in entries:
            try:
                for name in self._renderer(entry).sources_of(entry):
                    self._files(name)
            except SourceGoneError as error:
                missing[entry] = str(error)
        return missing

    def is_fetched(self, entry: Entry) -> bool:
        """Whether `load` needs no download for this entry."""
        sources = (self._sources[name] for name in self._renderer(entry).sources_of(entry))
        return all(not source.filename or cached_package(source.sha256, self._wanted).exists() for source in sources)

    def load(self, entry: Entry) -> Sample:
        renderer = self._renderer(entry)
        try:
            return renderer.render(entry, self._samples[entry.id])
        except MismatchError as error:
            source = self._sources[error.source or entry.repo]
            fix = _FIX
            if source.filename:
                fix = f"Delete {cached_package(source.sha256, self._wanted)}, and it is fetched again."
            raise LongcodeError(f"The files of {source.url} do not rebuild {error.what}. {fix}") from None

    def table(self, name: str) -> Any:
        """Return one of the tables of rows, as JSON holds it."""
        return self._rows[name]

    def source_files(self, name: str) -> Mapping[str, str]:
        return self._files(name)

    def licence_texts(self) -> dict[str, str]:
        return {
            f"{name}/{path.rpartition('/')[2]}": self._files(name)[path]
            for name in self._sources
            for path in self._files(name)
            if self._wanted.is_licence(path) and ("/" not in path or ".dist-info/" in path)
        }

    def _renderer(self, entry: Entry) -> Renderer:
        suite = KINDS[entry.kind].suite.name
        if suite not in self._renderers:
            self._renderers[suite] = stored_form(entry.kind).open_renderer(self._rows, self._files)
        return self._renderers[suite]

    def _open_files(self, name: str) -> ZipTree:
        source = self._sources[name]
        if name in self._gone:
            raise SourceGoneError(self._gone[name])
        if source.filename:
            try:
                return open_source(source, self._wanted)
            except SourceGoneError as error:
                self._gone[name] = str(error)
                raise
        snapshot = self._folder / SNAPSHOTS / f"{source.sha256}.zip"
        if not snapshot.exists():
            raise LongcodeError(f"{snapshot}, the snapshot of {name}, is missing. {_FIX}")
        return ZipTree(snapshot, _FIX)
