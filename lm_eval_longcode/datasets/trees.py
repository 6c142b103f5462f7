"""A project's text files, from a package, a folder or a commit. Nothing is unpacked or checked out."""

import codecs
import functools
import io
import os
import re
import subprocess
import tarfile
import tempfile
import tokenize
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from filelock import FileLock

from lm_eval_longcode.core.file_filter import FileFilter
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.datasets.cache import atomic_file, cache_dir
from lm_eval_longcode.errors import LongcodeError

MAX_FILE_BYTES = 2_000_000
_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def decode(path: str, raw: bytes) -> str:
    """Return a file's text, with LF line ends and no BOM. Recipes count their byte ranges in its UTF-8 form.

    Python files follow their coding line. What does not decode is read as Windows-1252.
    """
    encoding = "utf-16" if raw.startswith(_UTF16) else "utf-8-sig"
    try:
        if path.endswith(".py") and not raw.startswith((codecs.BOM_UTF8, *_UTF16)):
            encoding = tokenize.detect_encoding(io.BytesIO(raw).readline)[0]
        text = raw.decode(encoding)
    except (SyntaxError, UnicodeError, LookupError):
        text = raw.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_archive(path: Path, wanted: FileFilter) -> dict[str, bytes]:
    """Return the wanted regular files of a package, less the one folder that wraps them."""
    files: dict[str, bytes] = {}
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as package:
            for info in package.infolist():
                if not info.is_dir() and _is_taken(info.filename, info.file_size, wanted):
                    files[info.filename] = package.read(info)
    else:
        with tarfile.open(path) as tar:
            for member in tar:
                if member.isfile() and _is_taken(member.name, member.size, wanted):
                    stream = tar.extractfile(member)
                    files[member.name] = stream.read() if stream else b""
    parts = {name: PurePosixPath(name).parts for name in files}
    wrapped = len({p[0] for p in parts.values()}) == 1 and all(len(p) > 1 for p in parts.values())
    start = 1 if wrapped else 0
    return {"/".join(parts[name][start:]): raw for name, raw in files.items()}


def _is_taken(name: str, size: int, wanted: FileFilter) -> bool:
    inside = not name.startswith("/") and ".." not in PurePosixPath(name).parts and "\\" not in name
    return inside and size <= MAX_FILE_BYTES and wanted.accepts(name)


def write_tree(files: Mapping[str, bytes], path: Path) -> None:
    """Equal files give equal bytes: the order and the dates are fixed."""
    with atomic_file(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED)


@functools.lru_cache(maxsize=512)
def _read_file(archive: zipfile.ZipFile, name: str) -> str:
    """A project's contexts and questions read the same files again and again."""
    return decode(name, archive.read(name))


class ZipTree(Mapping[str, str]):
    """The files that `write_tree` stored, decoded when asked for."""

    def __init__(self, path: Path, fix: str = "Delete it, and it is fetched again.") -> None:
        self._damaged = f"{path} is damaged. {fix}"
        try:
            self._archive = zipfile.ZipFile(path)
        except zipfile.BadZipFile as error:
            raise LongcodeError(self._damaged) from error
        self._names = dict.fromkeys(self._archive.namelist())

    def __getitem__(self, name: str) -> str:
        try:
            return _read_file(self._archive, name)
        except (zipfile.BadZipFile, zlib.error) as error:
            raise LongcodeError(self._damaged) from error

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


_ENVIRONMENTS = {"node_modules", "site-packages", "__pycache__", "bower_components"}


def read_folder(root: Path, wanted: FileFilter) -> tuple[dict[str, bytes], Counter[str]]:
    """Return the wanted files, and a count of what was passed over."""
    files: dict[str, bytes] = {}
    skipped: Counter[str] = Counter()
    for folder, subfolders, names in os.walk(root):
        for name in list(subfolders):
            if reason := _reason_to_skip(Path(folder, name)):
                subfolders.remove(name)
                if name not in (".git", "__pycache__"):
                    skipped[reason] += 1
        for path in (Path(folder, name) for name in names if wanted.accepts(name)):
            relative = path.relative_to(root).as_posix()
            if path.is_symlink() or not path.is_file():
                skipped["link"] += 1
            elif not relative.isprintable() or "\\" in relative:
                skipped["odd name"] += 1
            elif path.stat().st_size > MAX_FILE_BYTES:
                skipped["too large"] += 1
            elif not os.access(path, os.R_OK):
                skipped["unreadable"] += 1
            else:
                files[relative] = path.read_bytes()
    return files, skipped


def _reason_to_skip(path: Path) -> str | None:
    if path.is_symlink():
        return "link"
    if path.name in _ENVIRONMENTS or os.path.exists(path / "pyvenv.cfg") or os.path.isdir(path / "conda-meta"):
        return "environment folder"
    return "hidden folder" if path.name.startswith(".") else None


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
