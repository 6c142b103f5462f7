"""Reads and pins a folder, a git repository or a package."""

import base64
import contextlib
import hashlib
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from packageurl import PackageURL
from packaging.version import InvalidVersion, Version

from dataset_builder.caching import Stage
from dataset_builder.sources.selection import wanted_files
from lm_eval_longcode.core.file_filter import FileFilter
from lm_eval_longcode.core.sample import Source
from lm_eval_longcode.datasets import sources
from lm_eval_longcode.datasets.trees import decode, git, mirror, read_commit, read_folder
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites.releases import NEWEST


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


def pin_package(url: str) -> Source:
    """Download a package and return its pin. With no version in the URL, that is the latest stable release."""
    try:
        purl = PackageURL.from_string(url.replace("npm/@", "npm/%40").replace("==", "@"))
    except ValueError:
        purl = None
    if purl is None or purl.type not in ("pypi", "npm"):
        raise LongcodeError(f"Cannot read {url!r}. Write pkg:pypi/NAME@VERSION or pkg:npm/NAME@VERSION.")
    pin = _pin_pypi if purl.type == "pypi" else _pin_npm
    if not purl.version:  # The latest version may change at any time.
        return pin(purl)
    stage = Stage("pins", str(purl))
    return Source(**(stage.load() or stage.store(asdict(pin(purl)))))


def _version(text: str | None) -> Version:
    try:
        return Version(text or "")
    except InvalidVersion:
        return Version("0.dev0")


def _pin_pypi(purl: PackageURL) -> Source:
    files = sources.pypi_files(purl.name)
    if purl.version:
        usable = [file for file in files if _version(file.version) == _version(purl.version)]
    else:
        usable = [file for file in files if not file.is_yanked]
    usable = [file for file in usable if file.package_type in ("sdist", "wheel")]
    if not usable:
        latest = max((_version(file.version) for file in files), default="none")
        raise LongcodeError(f"{purl} is not published. Its latest version is {latest}.")
    file = max(
        usable,
        key=lambda f: (not _version(f.version).is_prerelease, _version(f.version), f.package_type == "sdist"),
    )
    url = f"pkg:pypi/{purl.name}@{file.version}"
    days = [f.upload_time.date().isoformat() for f in files if f.upload_time]
    digest = _store(url, file.filename, "sha256", file.digests.get("sha256"))
    date = file.upload_time.date().isoformat() if file.upload_time else None
    return Source(purl.name, url, digest, file.filename, first_release=min(days, default=None), date=date)


def _pin_npm(purl: PackageURL) -> Source:
    name = "/".join(filter(None, (purl.namespace, purl.name)))
    page = sources.npm_page(name)
    latest = page.get("dist-tags", {}).get("latest") or max(page["versions"], key=_version)
    version = purl.version or latest
    if version not in page["versions"]:
        raise LongcodeError(f"{purl} is not published. Its latest version is {latest}.")
    url = str(PackageURL("npm", purl.namespace, purl.name, version))
    filename = f"{purl.name}-{version}.tgz"
    algorithm, _, published = page["versions"][version]["dist"].get("integrity", "sha512-").partition("-")
    digest = _store(url, filename, algorithm, base64.b64decode(published).hex())
    days = {key: time[:10] for key, time in page.get("time", {}).items() if isinstance(time, str)}
    first = min(days.values(), default=None)
    return Source(name, url, digest, filename, first_release=first, date=days.get(version))


def _store(url: str, filename: str, algorithm: str, published: str | None) -> str:
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "package")
        sources.download(url, filename, package)
        if published and hashlib.new(algorithm, package.read_bytes()).hexdigest() != published:
            raise LongcodeError(f"{url} does not have the hash that its registry lists. Check your mirror.")
        sources.store_package(package, NEWEST.files)  # so that running the dataset needs no second download
        return sources.store_package(package, wanted_files())
