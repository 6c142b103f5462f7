"""Asks git which files of a folder belong to it, and what its last commit holds of them."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from lm_eval_longcode.core.file_filter import FileFilter
from lm_eval_longcode.datasets.git import git, read_commit
from lm_eval_longcode.errors import LongcodeError

_LIST_FILES = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")


def files_by_git(root: Path, wanted: FileFilter) -> dict[str, bytes | None] | None:
    """Return the files that git tracks or would add, each with its committed bytes, or None if no commit holds it.

    The result is None where git is not installed and has no say.
    """
    if not shutil.which("git") and not _is_in_repository(root) and not any(root.rglob(".gitignore")):
        return None
    paths = _paths(git(root, *_LIST_FILES)) if _is_in_repository(root) else []
    committed: dict[str, bytes] = {}
    if paths or (root / ".git/HEAD").exists():
        with contextlib.suppress(LongcodeError):  # There is no commit yet.
            committed, _ = read_commit(root, "HEAD", wanted)
    else:  # No repository is around the folder, or one that ignores all of it. Its own .gitignore files still count.
        with tempfile.TemporaryDirectory() as empty:
            git(Path(empty), "init", "--quiet", "--bare")
            paths = _paths(git(root, f"--git-dir={empty}", "--work-tree=.", *_LIST_FILES))
    files = {path: committed.get(path) for path in paths}
    for path in paths:
        if os.path.exists(root / path / ".git") and not (root / path).is_symlink():  # a submodule, or a clone inside
            inner = files_by_git(root / path, wanted) or {}
            files |= {f"{path}/{name}": data for name, data in inner.items()}
    return files


def _is_in_repository(root: Path) -> bool:
    """A repository's `.git` is a folder with a HEAD, or a file that names such a folder."""
    return any((folder / ".git/HEAD").exists() or (folder / ".git").is_file() for folder in (root, *root.parents))


def _paths(listing: bytes) -> list[str]:
    return [path.rstrip("/") for path in listing.decode(errors="surrogateescape").split("\0") if path]
