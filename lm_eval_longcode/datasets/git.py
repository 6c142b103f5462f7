"""Reads git repositories from their objects. Nothing is checked out, so no hook or filter runs."""

from __future__ import annotations

import io
import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from filelock import FileLock

from lm_eval_longcode.core.file_filter import FileFilter
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.datasets.cache import cache_dir
from lm_eval_longcode.datasets.trees import MAX_FILE_BYTES
from lm_eval_longcode.errors import LongcodeError


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    # A repository's own settings may name programs for git to run.
    command = ["git", "-C", str(folder), "-c", "log.showSignature=false", "-c", "core.fsmonitor=", *arguments]
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, env=os.environ | {"GIT_TERMINAL_PROMPT": "0"})
    except FileNotFoundError:
        raise LongcodeError("git is needed to read a repository, or a folder with a .gitignore. Install it.") from None
    if done.returncode:
        message = re.sub(r"://[^/\s]*@", "://", done.stderr.decode(errors="replace").strip())
        raise LongcodeError(f"git {arguments[0]} failed: {message}")
    return done.stdout


def mirror(url: str, update: bool = False) -> Path:
    """Return a bare clone in the cache."""
    target = cache_dir("git") / f"{text_hash(url)}.git"
    with FileLock(target.with_suffix(".lock")):
        try:
            if not target.exists():
                with tempfile.TemporaryDirectory(dir=target.parent) as folder:
                    git(Path(), "clone", "--quiet", "--bare", "--", url, f"{folder}/clone")
                    Path(folder, "clone").rename(target)
            elif update:
                git(target, "fetch", "--quiet", "--prune", "--force", "--tags", "origin", "refs/heads/*:refs/heads/*")
        except LongcodeError as error:
            raise LongcodeError(f"{error}\nCheck the URL, the network and your git credentials.") from None
    return target


def read_commit(repository: Path, commit: str, wanted: FileFilter) -> tuple[dict[str, bytes], Counter[str]]:
    """Return the wanted files of a commit, and a count of those passed over."""
    blobs: dict[str, bytes] = {}
    skipped: Counter[str] = Counter()
    for row in filter(None, git(repository, "ls-tree", "-r", "-l", "-z", commit).split(b"\0")):
        facts, _, name = row.partition(b"\t")
        mode, kind, blob, size = facts.split()
        path = name.decode(errors="surrogateescape")
        if kind != b"blob" or mode == b"120000":
            skipped["link"] += 1
        elif not wanted.accepts(path):
            continue
        elif not path.isprintable() or ".." in path.split("/") or "\\" in path:
            skipped["odd name"] += 1
        elif int(size) > MAX_FILE_BYTES:
            skipped["too large"] += 1
        else:
            blobs[path] = blob
    stream = io.BytesIO(git(repository, "cat-file", "--batch", stdin=b"".join(b + b"\n" for b in blobs.values())))
    return {path: stream.read(int(stream.readline().split()[2]) + 1)[:-1] for path in blobs}, skipped
