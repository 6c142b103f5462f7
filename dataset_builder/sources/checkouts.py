"""Reads folders and git repositories."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from dataset_builder.sources.working_copies import files_by_git
from lm_eval_longcode.core.file_filter import FileFilter
from lm_eval_longcode.data.folders import read_folder
from lm_eval_longcode.data.git import git, mirror, read_commit
from lm_eval_longcode.data.trees import decode
from lm_eval_longcode.errors import LongcodeError


@dataclass
class Checkout:
    name: str
    url: str
    files: dict[str, str]
    skipped: Counter[str]
    commit: str | None = None
    first_release: str | None = None
    date: str | None = None
    uncommitted: list[str] = field(default_factory=list)  # the files that are new or changed since the last commit


def read_working_copy(root: Path, wanted: FileFilter) -> Checkout:
    """Read the folder as it is now: with uncommitted changes, and without the files that git ignores."""
    files, skipped = read_folder(root, wanted)
    committed = files_by_git(root, wanted)
    if committed is None:
        committed = dict.fromkeys(files)
    checkout = Checkout(root.name, root.name, {}, skipped)
    for path, raw in files.items():
        if path not in committed:
            skipped["ignored by git"] += 1
            continue
        checkout.files[path] = decode(path, raw)
        last = committed[path]
        if last is None or decode(path, last) != checkout.files[path]:
            checkout.uncommitted.append(path)
    if (root / ".git").exists():
        with contextlib.suppress(LongcodeError):  # There is no commit yet.
            _add_history(checkout, root, "HEAD")
    return checkout


def read_git(location: str, wanted: FileFilter) -> Checkout:
    """Read `URL`, `URL@REF` or `URL#REF`. Without a ref, that is the default branch."""
    address = location.removeprefix("git+")
    parts = re.fullmatch(r"(\w+://[^/]*/|[^:/]+:|)([^@#]+)(?:[@#](.+))?", address)
    if parts is None:
        raise LongcodeError(f"Cannot read the git URL {location!r}. Write URL or URL@REF.")
    host = parts[1]
    path = parts[2].rstrip("/")
    ref = parts[3] or "HEAD"
    repository = mirror(host + path, update=True)
    local = not host or host.startswith("file:")
    folders = path.removesuffix("/.git").removesuffix(".git").split("/")
    name = folders[-1] if local else "/".join(folders[-2:])
    # A dataset is shared, so it records neither a password nor a path of this machine.
    url = name if local else re.sub(r"://[^/]*@", "://", host) + path
    checkout = Checkout(name, url, {}, Counter())
    try:
        _add_history(checkout, repository, ref)
    except LongcodeError:
        raise LongcodeError(f"{url} has no branch, tag or commit {ref!r}. Check the ref after the @.") from None
    files, checkout.skipped = read_commit(repository, str(checkout.commit), wanted)
    checkout.files = {path: decode(path, raw) for path, raw in files.items()}
    return checkout


def _add_history(checkout: Checkout, repository: Path, ref: str) -> None:
    commit = git(repository, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
    checkout.commit = commit
    checkout.date = git(repository, "log", "-1", "--format=%cs", commit).decode().strip()
    if git(repository, "rev-parse", "--is-shallow-repository").strip() == b"false":
        roots = git(repository, "log", "--max-parents=0", "--format=%as", commit)
        checkout.first_release = min(roots.decode().split())
