"""Writes a dataset as flat, self-contained Parquet, with a card and the sources' licence texts."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from dataset_builder.core.messages import warn
from dataset_builder.core.output import replacing
from dataset_builder.publish.card import LICENCE_PAGE, card, licence_page
from dataset_builder.suite import Row
from dataset_builder.suites import BUILDER_SUITES, suite_of
from lm_eval_longcode.datasets import Dataset, DatasetInfo
from lm_eval_longcode.datasets.dataset import EXPORT, write_manifest
from lm_eval_longcode.datasets.export import LICENCES, table_name
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.tasks import task_name


def own_names() -> list[str]:
    """Return every name that an export may have in its top folder."""
    shared = [suite.export.shared.name for suite in BUILDER_SUITES if suite.export.shared]
    return [EXPORT.manifest, "README.md", LICENCE_PAGE, LICENCES, *shared, *(task_name(kind.name) for kind in KINDS)]


def export(dataset: Dataset, out: Path) -> dict[str, int]:
    """Write the export, and return each config's number of rows."""
    _name_uncommitted_files(dataset.info)
    with replacing(out, EXPORT.manifest, own_names()) as draft:
        counts = _write_tables(dataset, draft)
        _write_licences(dataset, draft / LICENCES)
        (draft / "README.md").write_bytes(card(dataset.info, dataset.kinds(), counts).encode())
        (draft / LICENCE_PAGE).write_bytes(licence_page(dataset.info).encode())
        write_manifest(draft / EXPORT.manifest, EXPORT, dataset.info, rows=counts)
    return counts


def _name_uncommitted_files(info: DatasetInfo) -> None:
    """An export is made to be shared, and nobody may have meant to share a file that was never committed."""
    uncommitted = info.build.get("uncommitted_files")
    for source in info.sources:
        is_local = not source.filename and ":" not in source.url
        if uncommitted is None and is_local:
            warn(
                f"Note: the builder that packed {source.name} took git-ignored files too, if it was a folder. "
                "Build the dataset again to leave them out."
            )
        elif uncommitted and source.name in uncommitted:
            paths = "".join(f"\n  {path}" for path in uncommitted[source.name])
            warn(f"Note: no commit of {source.name} holds these files. Check that you may share them:{paths}")


class _Table:
    """Writes one config, a row group at a time."""

    def __init__(self, path: Path, schema: pa.Schema, rows_per_group: int) -> None:
        path.parent.mkdir(parents=True)
        self.count = 0
        self._schema = schema
        self._rows_per_group = rows_per_group
        self._pending: list[Row] = []
        self._writer = pq.ParquetWriter(
            path, schema, compression="zstd", write_statistics=["context_id"], write_page_checksum=True
        )

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self._pending.append(row)
            self.count += 1
            if len(self._pending) == self._rows_per_group:
                self._flush()

    def close(self) -> None:
        with self._writer:
            self._flush()

    def _flush(self) -> None:
        rows, self._pending = self._pending, []
        if rows:
            self._writer.write_table(pa.Table.from_pylist(rows, self._schema))


def _write_tables(dataset: Dataset, folder: Path) -> dict[str, int]:
    """Several suites may write to one shared table."""
    tables: dict[str, _Table] = {}
    written_contexts: set[str] = set()
    with ExitStack() as stack:

        def table(name: str, schema: pa.Schema, rows_per_group: int) -> _Table:
            if name not in tables:
                tables[name] = _Table(folder / table_name(name), schema, rows_per_group)
                stack.callback(tables[name].close)
            return tables[name]

        for kind in dataset.kinds():
            table(task_name(kind), suite_of(kind).export.schema, suite_of(kind).export.rows_per_group)
        for kind in dataset.kinds():
            task = task_name(kind)
            form = suite_of(kind).export
            for entry in tqdm(list(dataset.entries(kind)), task, unit="sample", leave=False, disable=None):
                sample = dataset.load(entry)
                tables[task].add([form.row(sample)])
                if (shared := form.shared) and entry.context_id not in written_contexts:
                    written_contexts.add(entry.context_id)
                    table(shared.name, shared.schema, shared.rows_per_group).add(shared.rows(sample))
    return {name: written.count for name, written in tables.items()}


def _write_licences(dataset: Dataset, folder: Path) -> None:
    for name, text in dataset.licence_texts().items():
        path = (folder / name).resolve()
        if not path.is_relative_to(folder):
            raise LongcodeError(f"The source name in {name!r} is not a plain name. Build again with another name=.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
