"""A dataset's files, in a folder or on the Hugging Face Hub. Hub files are downloaded one by one, when asked for."""

import functools
import json
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.datasets.cache import atomic_file, cache_dir
from lm_eval_longcode.datasets.retries import cause_of, is_busy, retry, status_of
from lm_eval_longcode.errors import LongcodeError

T = TypeVar("T")
log = logging.getLogger("lm_eval.longcode")
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_TRIES = 7


class Store(Protocol):
    name: str

    @property
    def sizes(self) -> dict[str, int]:
        """Every file's path and size."""

    def path(self, name: str) -> Path: ...


def open_store(location: str, revision: str | None, option: str, releases: str = "") -> Store:
    path = Path(location).expanduser()
    if path.is_dir():
        if revision:
            raise LongcodeError(f"A revision applies to a Hub id, and {location} is a folder. Remove dataset_revision.")
        return FolderStore(path)
    if HUB_ID.fullmatch(location):
        return HubStore(location, revision)
    raise LongcodeError(
        f"There is no folder {location!r}. For `{option}` give {releases}a folder, or a Hub id (ORG/NAME)."
    )


class FolderStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self.name = self._folder.name

    @functools.cached_property
    def sizes(self) -> dict[str, int]:
        sizes = {}
        for folder, subfolders, names in os.walk(self._folder):
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            for path in (Path(folder, name) for name in names if not name.startswith(".")):
                sizes[path.relative_to(self._folder).as_posix()] = path.stat().st_size if path.exists() else 0
        return sizes

    def path(self, name: str) -> Path:
        return self._folder / name


class HubStore:
    """Pinned to the commit that the revision names when it is opened."""

    def __init__(self, repo: str, revision: str | None) -> None:
        self._repo = repo
        saved = cache_dir("hub") / f"{text_hash(json.dumps([os.environ.get('HF_ENDPOINT'), repo, revision]))}.json"
        try:
            listing = self._with_retries(lambda: self._list(revision))
            with atomic_file(saved) as draft:
                draft.write_text(json.dumps(listing))
        except _UnreachableError:
            if not saved.exists():
                raise
            listing = json.loads(saved.read_text())
            log.warning("The Hub cannot be reached, so %s is read as it was at commit %s.", repo, listing["commit"])
        self._commit: str = listing["commit"]
        self.sizes: dict[str, int] = listing["sizes"]
        self.name = f"{repo}@{self._commit[:12]}"

    def _list(self, revision: str | None) -> dict[str, Any]:
        from huggingface_hub import HfApi

        info = HfApi().dataset_info(self._repo, revision=revision, files_metadata=True, timeout=60)
        return {"commit": info.sha, "sizes": {file.rfilename: file.size or 0 for file in info.siblings or ()}}

    def path(self, name: str) -> Path:
        from huggingface_hub import hf_hub_download

        return Path(
            self._with_retries(lambda: hf_hub_download(self._repo, name, repo_type="dataset", revision=self._commit))
        )

    def _with_retries(self, call: Callable[[], T]) -> T:
        try:
            return retry(call, is_busy, tries=_TRIES)
        except Exception as error:  # The client's error types differ from one version to the next.
            cause = cause_of(error)
            if status_of(error) in (401, 403, 404):
                raise LongcodeError(
                    f"{self._repo} is no folder here, and the Hub has no such dataset, revision or file for you "
                    f"({cause}). Check the name and the revision; a private dataset needs `hf auth login` or HF_TOKEN."
                ) from error
            raise _UnreachableError(
                f"Cannot download {self._repo} from the Hub ({cause}). Check the network and run again: the "
                "files that arrived are kept. HF_TOKEN raises the rate limit."
            ) from error


class _UnreachableError(LongcodeError):
    pass


def read_records(path: Path, name: str, required: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each record, after the place to name in an error about it."""
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            place = f"{name}, line {number}"
            try:
                record = json.loads(line)
            except ValueError as error:
                raise LongcodeError(
                    f"{place} is not JSON ({error}). Download it again; a git clone needs git-lfs."
                ) from None
            missing = [key for key in required if not isinstance(record, dict) or key not in record]
            if missing:
                raise LongcodeError(f"{place} has no field `{missing[0]}`. Give a copy of the published dataset.")
            yield place, record
