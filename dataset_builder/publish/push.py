"""Uploads an export to the Hugging Face Hub."""

from __future__ import annotations

import tempfile
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token

from dataset_builder.publish.export import export, own_names
from dataset_builder.sources.licences import is_permissive
from lm_eval_longcode.datasets import Dataset
from lm_eval_longcode.datasets.dataset import EXPORT
from lm_eval_longcode.datasets.stores import HUB_ID, FolderStore
from lm_eval_longcode.errors import LongcodeError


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
