"""Writes a dataset as self-contained Parquet, with a card and the sources' licences, and uploads it to the Hub."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, ClassVar, get_args, get_origin, get_type_hints

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from tqdm import tqdm

from dataset_builder.output import replacing, warn
from dataset_builder.sources.licences import is_permissive
from dataset_builder.suites import suites_of
from dataset_builder.suites.suite import BuilderSuite, escape
from lm_eval_longcode.core.hashing import full_id
from lm_eval_longcode.core.layout import fenced
from lm_eval_longcode.core.sample import DatasetInfo
from lm_eval_longcode.datasets import Dataset
from lm_eval_longcode.datasets.dataset import EXPORT, write_manifest
from lm_eval_longcode.datasets.export import CONTEXTS, FILES, LICENCES, table_name
from lm_eval_longcode.datasets.stores import HUB_ID, FolderStore
from lm_eval_longcode.datasets.subsets import quick_ids
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS, Kind
from lm_eval_longcode.suites.releases import STORED_FORMS, stored_form
from lm_eval_longcode.suites.stored import ContextText, ExportRow, FileText
from lm_eval_longcode.suites.tasks import expand_tasks, task_name

_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64()}


def own_names() -> list[str]:
    """Return every name that an export may have in its top folder."""
    return [EXPORT.manifest, "README.md", LICENCE_PAGE, LICENCES, FILES, CONTEXTS, *(task_name(k.name) for k in KINDS)]


def export(dataset: Dataset, out: Path, tasks: Sequence[str] = ()) -> dict[str, int]:
    """Write the export of these tasks and groups, or of all. Return each config's number of rows."""
    kinds = _chosen_kinds(dataset, tasks)
    _name_uncommitted_files(dataset.info)
    with replacing(out, EXPORT.manifest, own_names()) as draft:
        tables = _write_tables(dataset, kinds, draft)
        counts = {name: table.count for name, table in tables.items()}
        first_rows = {kind: tables[task_name(kind)].first_row for kind in kinds}
        quick = sorted({id for kind in kinds for id in quick_ids(dataset, KINDS[kind].suite)})
        _write_licences(dataset, draft / LICENCES)
        (draft / "README.md").write_bytes(card(dataset.info, counts, first_rows).encode())
        (draft / LICENCE_PAGE).write_bytes(licence_page(dataset.info).encode())
        write_manifest(draft / EXPORT.manifest, EXPORT, dataset.info, rows=counts, quick=quick)
    return counts


def _chosen_kinds(dataset: Dataset, tasks: Sequence[str]) -> list[str]:
    """A group stands for those of its tasks that the dataset has."""
    held = {task_name(kind): kind for kind in dataset.kinds()}
    chosen: set[str] = set()
    for name in " ".join(tasks).replace(",", " ").split():
        meant = {task.name for task in expand_tasks([name])}
        if meant.isdisjoint(held):
            raise LongcodeError(f"The dataset {dataset.info.name} has no {name}. Choose from: {', '.join(held)}.")
        chosen |= meant
    return [kind for name, kind in held.items() if name in chosen or not chosen]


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


def _arrow_fields(row_type: type) -> list[tuple[str, pa.DataType]]:
    hints = get_type_hints(row_type).items()
    return [(name, _arrow_type(hint)) for name, hint in hints if get_origin(hint) is not ClassVar]


def _arrow_type(hint: Any) -> pa.DataType:
    if get_origin(hint) in (list, tuple):
        return pa.list_(_arrow_type(get_args(hint)[0]))
    if get_origin(hint):  # `X | None`; every column may be null
        return _arrow_type(get_args(hint)[0])
    return _ARROW_TYPES.get(hint) or pa.struct(_arrow_fields(hint))


class _Table:
    """Writes one config, a row group at a time."""

    def __init__(self, path: Path, row_type: type[ExportRow | ContextText | FileText]) -> None:
        path.parent.mkdir(parents=True)
        self.count = 0
        self.first_row: dict[str, Any] = {}
        self._schema = pa.schema(_arrow_fields(row_type))
        self._rows_per_group = row_type.rows_per_group
        self._pending: list[dict[str, Any]] = []
        self._writer = pq.ParquetWriter(
            path, self._schema, compression="zstd", write_statistics=["context_id"], write_page_checksum=True
        )

    def add(self, row: msgspec.Struct) -> None:
        self._pending.append(msgspec.to_builtins(row))
        self.first_row = self.first_row or self._pending[0]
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


def _write_tables(dataset: Dataset, kinds: Sequence[str], folder: Path) -> dict[str, _Table]:
    """Several suites may write to one shared table."""
    own = {task_name(kind): stored_form(kind).export_row for kind in kinds}
    shared = {row_type.shared.config: row_type.shared for row_type in own.values() if row_type.shared}
    written_contexts: set[str] = set()
    with ExitStack() as stack:
        tables = {
            name: stack.enter_context(closing(_Table(folder / table_name(name), row_type)))
            for name, row_type in (*own.items(), *shared.items())
        }
        for kind, (task, row_type) in zip(kinds, own.items(), strict=True):
            for entry in tqdm(list(dataset.entries(kind)), task, unit="sample", leave=False, disable=None):
                sample = dataset.load(entry)
                tables[task].add(row_type.of(sample, task, full_id(kind, entry.id, dataset.info.hash)))
                if entry.context_id not in written_contexts:
                    written_contexts.add(entry.context_id)
                    for row in row_type.shared_rows(sample):
                        tables[row.config].add(row)
    return tables


def _write_licences(dataset: Dataset, folder: Path) -> None:
    for name, text in dataset.licence_texts().items():
        path = (folder / name).resolve()
        if not path.is_relative_to(folder):
            raise LongcodeError(f"The source name in {name!r} is not a plain name. Build again with another name=.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())


def push(dataset: Dataset, repo: str, tasks: Sequence[str], public: bool, dry_run: bool) -> None:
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
        export(dataset, Path(folder, "export"), tasks)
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


LICENCE_PAGE = "LICENSE.md"  # The Hub takes only this name, or LICENSE, as a `license_link` inside the repository.
_SHOWN_CHARACTERS, _SHOWN_ITEMS = 160, 3  # of a text and of a list, in the row that the card shows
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

Without it, `datasets.load_dataset("DATASET", "{task}", split="test")` loads a config.

{suites}
## Method

Functions come from tree-sitter, and calls from language servers ({servers}). No source is executed.
A question that cannot be made fair is dropped, and `longcode.json` counts what each filter dropped. The seed is {seed}.

#{licences}
## Citations

{citations}
"""
_SUITE = """\
## {title}

{about}

| Config | Rows | The model must |
|---|---|---|
{tasks}

| Column | Holds |
|---|---|
{columns}

A row, with its texts and lists shortened:

{row}
{scoring}"""
_SCORING = """
To score a reply:

```python
import datasets
import lm_eval_longcode

row = datasets.load_dataset("DATASET", "{task}", split="test")[0]
reply = row["reference"]  # Put your model's reply here.
gold = {gold}
print(lm_eval_longcode.score(row["task"], reply, gold, row["neutral"], row["anchor_name"]))
```
"""


def licence_page(info: DatasetInfo) -> str:
    sources = [(s.name, s.url, s.licence, s.first_release, s.commit or s.sha256) for s in info.sources]
    return _LICENCES.format(sources="\n".join(f"| {' | '.join(map(escape, source))} |" for source in sources))


def card(info: DatasetInfo, counts: Mapping[str, int], first_rows: Mapping[str, Mapping[str, Any]]) -> str:
    """`counts` has each config's number of rows, and `first_rows` a row of each kind of task."""
    header = ["license: other", "license_name: source-licences", f"license_link: {LICENCE_PAGE}"]
    header += [f"pretty_name: {json.dumps(info.name)}"]
    header += ["task_categories: [question-answering, text-generation]", "tags: [code, long-context]", "configs:"]
    for config in counts:
        header += [f"- config_name: {config}", f"  data_files: [{{split: test, path: {config}/test*.parquet}}]"]
    suites = suites_of(list(first_rows))
    body = _BODY.format(
        name=escape(info.name),
        hash=info.hash,
        prompt_version=info.prompt_version,
        builder=escape(info.build.get("builder")),
        task=next(iter(counts)),
        suites="\n".join(_section(suite, info, counts, first_rows) for suite in suites),
        servers=escape(", ".join(info.build.get("language_servers", ()))),
        citations="\n".join(dict.fromkeys(f"- {citation}" for suite in suites for citation in suite.citations)),
        seed=info.build.get("settings", {}).get("seed"),
        licences=licence_page(info),
    )
    return "\n".join(["---", *header, "---", "", body])


def _section(
    suite: BuilderSuite, info: DatasetInfo, counts: Mapping[str, int], first_rows: Mapping[str, Mapping[str, Any]]
) -> str:
    kinds: Sequence[Kind] = [KINDS[name] for name in first_rows if KINDS[name].suite is suite.suite]
    row = first_rows[kinds[-1].name]
    columns = get_type_hints(STORED_FORMS[suite.name].export_row, include_extras=True)
    gold = 'row["gold"]["hop_1"] + row["gold"]["hop_2"]' if isinstance(row.get("gold"), dict) else 'row["gold"]'
    return _SUITE.format(
        title=suite.suite.title,
        about=suite.card(info),
        tasks="\n".join(f"| `{task_name(k.name)}` | {counts[task_name(k.name)]} | {k.asks} |" for k in kinds),
        columns="\n".join(f"| `{name}` | {get_args(columns[name])[1]} |" for name in row),
        row=fenced(json.dumps(_shortened(row), indent=2), "json"),
        scoring=_SCORING.format(task=row["task"], gold=gold) if "reference" in row else "",
    )


def _shortened(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_shortened(item) for item in value[:_SHOWN_ITEMS]]
    if isinstance(value, str) and len(value) > _SHOWN_CHARACTERS:
        return value[:_SHOWN_CHARACTERS] + "..."
    return value
