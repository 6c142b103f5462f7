"""Reads an export: flat Parquet, a few rows at a time. docs/formats.md describes it."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from lm_eval_longcode.core.sample import Entry, Sample
from lm_eval_longcode.datasets.dataset import EXPORT, read_manifest
from lm_eval_longcode.datasets.stores import Store
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites.releases import stored_form
from lm_eval_longcode.suites.stored import ContextText, FileText
from lm_eval_longcode.suites.tasks import parse_task, task_name

FILES, CONTEXTS = FileText.config, ContextText.config
LICENCES = "licences"
_INDEX = ("sample_id", *(field.name for field in fields(Entry)))


def table_name(config: str) -> str:
    return f"{config}/test-00000-of-00001.parquet"


class Export:
    def __init__(self, store: Store) -> None:
        self._store = store
        manifest = read_manifest(store.path(EXPORT.manifest), EXPORT)
        self.info, self._counts, self.quick_ids = manifest.info, manifest.rows, manifest.quick
        self._places: dict[str, tuple[int, int]] = {}  # a sample's row group, and its row in it
        self._table = functools.cache(self._open_table)
        self.entries = functools.cache(self._read_entries)
        self.tree = functools.lru_cache(maxsize=32)(self._read_tree)
        self.context = functools.lru_cache(maxsize=4)(self._read_context)

    @contextmanager
    def _reading(self, config: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException, msgspec.ValidationError) as error:
            raise LongcodeError(
                f"{table_name(config)} of {self._store.name} is missing or damaged. Copy or export the dataset again."
            ) from error

    def _open_table(self, config: str) -> pq.ParquetFile:
        table = pq.ParquetFile(self._store.path(table_name(config)), pre_buffer=False, page_checksum_verification=True)
        if table.metadata.num_rows != self._counts[config]:
            raise OSError("not the number of rows that the manifest gives")
        return table

    def _index(self, config: str) -> Iterator[tuple[tuple[int, int], dict[str, Any]]]:
        """Yield each row's place, and those of its columns that hold no long text."""
        with self._reading(config):
            table = self._table(config)
            columns = [name for name in _INDEX if name in table.schema_arrow.names]
            for group in range(table.num_row_groups):
                for offset, row in enumerate(table.read_row_group(group, columns, use_threads=False).to_pylist()):
                    yield (group, offset), row

    def _read_entries(self, kind: str) -> list[Entry]:
        config = task_name(kind)
        entries = []
        for place, row in self._index(config) if self._counts.get(config) else ():
            entries.append(Entry(row.pop("id", None) or row.pop("sample_id"), kind, **row))
            self._places[entries[-1].id] = place
        return entries

    def kinds(self) -> list[str]:
        return [parse_task(name).kind.name for name in self._counts if name not in (FILES, CONTEXTS)]

    def fetch(self, entries: Sequence[Entry]) -> dict[Entry, str]:
        for shared in filter(None, {stored_form(entry.kind).export_row.shared for entry in entries}):
            with self._reading(shared.config):
                self._table(shared.config)
        return {}

    def load(self, entry: Entry) -> Sample:
        config = task_name(entry.kind)
        group, offset = self._places[entry.id]
        with self._reading(config):
            row = self._table(config).read_row_group(group, use_threads=False).slice(offset, 1).to_pylist()[0]
            columns = msgspec.convert(row, stored_form(entry.kind).export_row)
        return columns.sample(entry, self)

    @functools.cached_property
    def _context_places(self) -> dict[str, tuple[int, int]]:
        return {row["context_id"]: place for place, row in self._index(CONTEXTS)}

    def _read_context(self, context_id: str) -> str:
        with self._reading(CONTEXTS):
            group, offset = self._context_places[context_id]
            return str(self._table(CONTEXTS).read_row_group(group, ["text"], use_threads=False)[0][offset].as_py())

    def _read_tree(self, context_id: str) -> dict[str, str]:
        with self._reading(FILES):
            path = self._store.path(table_name(FILES))
            rows: list[Mapping[str, Any]] = pq.read_table(path, filters=[("context_id", "=", context_id)]).to_pylist()
        return {row["path"]: row["text"] for row in rows}

    def licence_texts(self) -> dict[str, str]:
        names = sorted(name for name in self._store.sizes if name.startswith(f"{LICENCES}/"))
        return {name.partition("/")[2]: self._store.path(name).read_bytes().decode() for name in names}
