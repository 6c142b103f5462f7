"""Reads folders and git repositories."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dataset_builder.sources.working_copies import files_by_git
from lm_eval_longcode.core.file_filter import FileFilter
from lm_eval_longcode.core.sample import Source
from lm_eval_longcode.datasets.git import git, mirror, read_commit
from lm_eval_longcode.datasets.trees import decode, read_folder
from lm_eval_longcode.errors import LongcodeError


class SourceFiles(NamedTuple):
    source: Source
    files: Mapping[str, str]
    skipped: Counter[str]
    uncommitted: Sequence[str] = ()  # the files that are new or changed since the last commit


def read_working_copy(root: Path, wanted: FileFilter) -> SourceFiles:
    """Read the folder as it is now: with uncommitted changes, and without the files that git ignores."""
    found, skipped = read_folder(root, wanted)
    committed = files_by_git(root, wanted)
    if committed is None:
        committed = dict.fromkeys(found)
    files = {path: decode(path, raw) for path, raw in found.items() if path in committed}
    skipped["ignored by git"] = len(found) - len(files)
    uncommitted = [path for path in files if (last := committed[path]) is None or decode(path, last) != files[path]]
    source = Source(root.name, root.name, sha256="")
    if (root / ".git").exists():
        with contextlib.suppress(LongcodeError):  # There is no commit yet.
            source = _with_history(source, root, "HEAD")
    return SourceFiles(source, files, skipped, uncommitted)


def read_git(location: str, wanted: FileFilter) -> SourceFiles:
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
    try:
        source = _with_history(Source(name, url, sha256=""), repository, ref)
    except LongcodeError:
        raise LongcodeError(f"{url} has no branch, tag or commit {ref!r}. Check the ref after the @.") from None
    files, skipped = read_commit(repository, str(source.commit), wanted)
    return SourceFiles(source, {path: decode(path, raw) for path, raw in files.items()}, skipped)


def _with_history(source: Source, repository: Path, ref: str) -> Source:
    commit = git(repository, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
    date = git(repository, "log", "-1", "--format=%cs", commit).decode().strip()
    if git(repository, "rev-parse", "--is-shallow-repository").strip() != b"false":
        return replace(source, commit=commit, date=date)
    first_days = git(repository, "log", "--max-parents=0", "--format=%as", commit).decode().split()
    return replace(source, commit=commit, date=date, first_release=min(first_days))
