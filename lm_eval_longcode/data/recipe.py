"""Reads a recipe: pinned sources, byte ranges and hashes, from which samples are rebuilt when needed."""

from __future__ import annotations

import functools
import hashlib
import json
import lzma
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from lm_eval_longcode.data import recipe_rows
from lm_eval_longcode.data.manifest import read_manifest
from lm_eval_longcode.data.sample import Entry, Sample
from lm_eval_longcode.data.sources import Source, open_source
from lm_eval_longcode.data.trees import ZipTree, is_licence, text_hash, tree_hash
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.prompts import PROMPT_VERSION
from lm_eval_longcode.tasks import GRAPHCODE_KINDS

MANIFEST, ROWS, SNAPSHOTS = "recipe.json", "rows.json.xz", "snapshots"
FORMAT, FORMAT_VERSION = "longcode-recipe", 1
_MEND = "Copy or build the dataset again."


def dataset_hash(rows: bytes) -> str:
    return hashlib.sha256(rows).hexdigest()[:16]


def entry_of(row: Mapping[str, Any]) -> Entry:
    return Entry(**{field.name: row[field.name] for field in fields(Entry) if field.name in row})


def sample_hash(sample: Sample) -> str:
    """Of all but a code context, which has its own."""
    shared = sample.context if sample.files else sample.preamble
    return text_hash(json.dumps([shared, sample.question, sample.gold, sample.neutral]))


class Recipe:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.info, _ = read_manifest(folder / MANIFEST, FORMAT, FORMAT_VERSION)
        if self.info.prompt_version != PROMPT_VERSION:
            raise LongcodeError(
                f"{folder} uses prompt version {self.info.prompt_version}, which this version of "
                "lm-eval-longcode does not have. Upgrade it."
            )
        self._sources = {source["name"]: Source(**source) for source in self.info.sources}
        self._files = functools.lru_cache(maxsize=64)(self._open_files)
        self._context = functools.lru_cache(maxsize=4)(self._render_context)
        self._tree = functools.cache(self._read_tree)

    @functools.cached_property
    def _rows(self) -> dict[str, Any]:
        try:
            data = lzma.decompress((self._folder / ROWS).read_bytes())
        except (OSError, lzma.LZMAError) as error:
            raise LongcodeError(f"{self._folder / ROWS} is missing or damaged. {_MEND}") from error
        if dataset_hash(data) != self.info.hash:
            raise LongcodeError(f"{self._folder / ROWS} does not belong to its {MANIFEST}. {_MEND}")
        rows: dict[str, Any] = json.loads(data)
        rows["samples"] = {row["id"]: row for row in rows["samples"]}
        return rows

    def kinds(self) -> list[str]:
        return list(dict.fromkeys(row["kind"] for row in self._rows["samples"].values()))

    def entries(self, kind: str) -> list[Entry]:
        return [entry_of(row) for row in self._rows["samples"].values() if row["kind"] == kind]

    def fetch(self, entries: Sequence[Entry]) -> None:
        for repo in dict.fromkeys(entry.repo for entry in entries):
            self._files(repo)

    def load(self, entry: Entry) -> Sample:
        row = self._rows["samples"][entry.id]
        if entry.kind in GRAPHCODE_KINDS:
            sample = recipe_rows.graphcode_sample(entry, row, self._tree(entry.repo, entry.context_id))
        else:
            context = self._context(entry.repo, entry.context_id)
            project = self._rows["projects"][entry.repo]
            anchor = recipe_rows.render_anchor(entry.kind, row["anchor"], project, self._files(entry.repo))
            sample = recipe_rows.longcodeu_sample(entry, row, context, anchor)
        if sample_hash(sample) != row["hash"]:
            raise self._mismatch(entry.repo, f"sample {entry.id}")
        return sample

    def licence_texts(self) -> dict[str, str]:
        return {
            f"{name}/{path.rpartition('/')[2]}": self._files(name)[path]
            for name in self._sources
            for path in self._files(name)
            if is_licence(path) and ("/" not in path or ".dist-info/" in path)
        }

    def _open_files(self, repo: str) -> ZipTree:
        source = self._sources[repo]
        if source.filename:
            return open_source(source)
        snapshot = self._folder / SNAPSHOTS / f"{source.sha256}.zip"
        if not snapshot.exists():
            raise LongcodeError(f"{snapshot}, the snapshot of {repo}, is missing. {_MEND}")
        return ZipTree(snapshot, _MEND)

    def _render_context(self, repo: str, context_id: str) -> str:
        row = self._rows["contexts"][context_id]
        try:
            text = recipe_rows.render_context(row, self._rows["projects"][repo], self._files(repo))
        except (KeyError, UnicodeError):
            text = ""
        if text_hash(text) != row["hash"]:
            raise self._mismatch(repo, f"context {context_id}")
        return text

    def _read_tree(self, repo: str, context_id: str) -> dict[str, str]:
        row, files = self._rows["trees"][context_id], self._files(repo)
        tree = {path: files.get(path, "") for path in row["files"]}
        if tree_hash(tree) != row["hash"]:
            raise self._mismatch(repo, "the file tree")
        return tree

    def _mismatch(self, repo: str, what: str) -> LongcodeError:
        source = self._sources[repo]
        cached = f"Delete sources/{source.sha256}.zip in the cache, and it is fetched again."
        return LongcodeError(f"The files of {source.url} do not rebuild {what}. {cached if source.filename else _MEND}")
