"""Writes a dataset as self-contained Parquet, with a card and the sources' licences, and uploads it to the Hub."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from tqdm import tqdm

from dataset_builder.output import replacing, warn
from dataset_builder.sources.licences import is_permissive
from dataset_builder.suites import BUILDER_SUITES, suite_of, suites_of
from dataset_builder.suites.suite import Row, escape
from lm_eval_longcode.datasets import Dataset, DatasetInfo
from lm_eval_longcode.datasets.dataset import EXPORT, write_manifest
from lm_eval_longcode.datasets.export import LICENCES, table_name
from lm_eval_longcode.datasets.stores import HUB_ID, FolderStore
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.tasks import task_name

LICENCE_PAGE = "LICENSE.md"  # The Hub takes only this name, or LICENSE, as a `license_link` inside the repository.
_LICENCES = """\
# Sources and licences

The code and the documentation in this dataset belong to their authors, and stay under their own licences. The
licence texts that the sources ship are in `licences/`.

| Source | From | Licence | First release | Commit or SHA-256 |
|---|---|---|---|---|
{sources}
"""
_BODY = """\
# {name}

Questions that measure how well a language model understands long, real code. They were made by
`longcode-builder` of lm-eval-longcode {builder}.

Dataset hash `{hash}`, prompt version {prompt_version}.

## Use

With lm-eval-longcode installed, and this dataset's Hub id or folder as `DATASET`:

```bash
lm_eval --tasks {task} --metadata '{{"dataset": "DATASET"}}' --model vllm --model_args pretrained=MODEL
```

```python
rows = datasets.load_dataset("DATASET", "{task}", split="test")
```

Where a row has them, `reference` is a perfect reply, and `neutral` holds the answers that neither earn nor cost.

| Config | Rows |
|---|---|
{counts}

## Method

Functions come from tree-sitter, and calls from language servers ({servers}). No source is executed.
A question that cannot be made fair is dropped, and `longcode.json` counts what each filter dropped. The seed is {seed}.

{methods}

#{licences}
## Citations

{citations}
"""


def licence_page(info: DatasetInfo) -> str:
    sources = [(s.name, s.url, s.licence, s.first_release, s.commit or s.sha256) for s in info.sources]
    return _LICENCES.format(sources="\n".join(f"| {' | '.join(map(escape, source))} |" for source in sources))


def card(info: DatasetInfo, kinds: Sequence[str], counts: Mapping[str, int]) -> str:
    header = ["license: other", "license_name: source-licences", f"license_link: {LICENCE_PAGE}"]
    header += [f"pretty_name: {json.dumps(info.name)}"]
    header += ["task_categories: [question-answering, text-generation]", "tags: [code, long-context]", "configs:"]
    for config in counts:
        header += [f"- config_name: {config}", f"  data_files: [{{split: test, path: {config}/test*.parquet}}]"]
    suites = suites_of(kinds)
    settings = info.build.get("settings", {})
    body = _BODY.format(
        name=escape(info.name),
        hash=info.hash,
        prompt_version=info.prompt_version,
        builder=escape(info.build.get("builder")),
        task=next(iter(counts)),
        counts="\n".join(f"| `{config}` | {count} |" for config, count in counts.items()),
        servers=escape(", ".join(info.build.get("language_servers", ()))),
        methods="\n\n".join(suite.card(info) for suite in suites),
        citations="\n".join(dict.fromkeys(f"- {citation}" for suite in suites for citation in suite.citations)),
        seed=settings.get("seed"),
        licences=licence_page(info),
    )
    return "\n".join(["---", *header, "---", "", body])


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


def push(dataset: Dataset, repo: str, public: bool, dry_run: bool) -> None:
    if not HUB_ID.fullmatch(repo):
        raise LongcodeError(f"{repo!r} is not a Hub id. Write it as ORG/NAME.")
    if not dry_run and not get_token():
        raise LongcodeError(
            "No Hugging Face token was found. Run `hf auth login`, or set HF_TOKEN to one that may write."
        )
    for source in dataset.info.sources:
        if not is_permissive(source.licence):
            licence = source.licence
            kind = "an unknown licence" if licence == "unknown" else f"a copyleft or restrictive licence, {licence}"
            print(f"Note: {source.name} has {kind}. Check that you may share its code.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        export(dataset, Path(folder, "export"))
        store = FolderStore(Path(folder, "export"))
        for name, size in sorted(store.sizes.items()):
            print(f"{size:>12,}  {name}")
        size = sum(store.sizes.values())
        visibility = "public" if public else "private"
        what = f"{len(store.sizes)} files ({size / 1e6:.1f} MB) to {repo}, {visibility}"
        if dry_run:
            print(f"Dry run: would upload {what}.")
            return
        try:
            commit = _upload(store, repo, public, f"Upload {dataset.info.name} ({dataset.info.hash})")
        except LongcodeError:
            raise
        except Exception as error:  # The client's error types differ from one version to the next.
            raise LongcodeError(
                f"The upload to {repo} failed: {error}\nCheck the network, and that the token may write there."
            ) from error
    print(f"Uploaded {what}. To run exactly this version:")
    print(f"""  --metadata '{{"dataset": "{repo}", "dataset_revision": "{commit}"}}'""")


def _upload(store: FolderStore, repo: str, public: bool, message: str) -> str:
    api = HfApi()
    api.create_repo(repo, repo_type="dataset", private=not public, exist_ok=True)
    # An existing repository keeps its visibility, whatever `create_repo` was told.
    info = api.dataset_info(repo)
    if info.private is False and not public:
        raise LongcodeError(f"{repo} exists and is public. Nothing was uploaded. Add --public, or choose another name.")
    existing = [file.rfilename for file in info.siblings or () if not file.rfilename.startswith(".")]
    if EXPORT.manifest not in existing and set(existing) - {"README.md"}:
        raise LongcodeError(f"{repo} holds other data. Nothing was uploaded. Choose another name.")
    stale = [name for name in existing if name not in store.sizes and name.partition("/")[0] in own_names()]
    added = [CommitOperationAdd(name, store.path(name)) for name in sorted(store.sizes)]
    operations: list[CommitOperationAdd | CommitOperationDelete] = [*added, *map(CommitOperationDelete, stale)]
    commit = api.create_commit(repo, operations, commit_message=message, repo_type="dataset")
    if public and info.private:
        api.update_repo_settings(repo, private=False, repo_type="dataset")
    return str(commit.oid)
