"""Pinned sources: fetched on first use, verified, cached and never executed."""

from __future__ import annotations

import hashlib
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from lm_eval_longcode.data.cache import cache_dir
from lm_eval_longcode.data.trees import ZipTree, read_archive, write_tree
from lm_eval_longcode.errors import LongcodeError

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

TIMEOUT = (15, 120)  # seconds to connect, and between bytes
ATTEMPTS = 3


@dataclass(frozen=True)
class Source:
    name: str
    url: str  # a package URL, a git URL, or a folder's name
    sha256: str  # of the package file; for a snapshot, of the table of its files
    filename: str | None = None  # the package file; None if the recipe keeps a snapshot
    commit: str | None = None
    licence: str = "unknown"
    first_release: str | None = None
    date: str | None = None


def open_source(source: Source) -> ZipTree:
    """A package's files, from the cache or else from its registry."""
    path = cache_dir("sources") / f"{source.sha256}.zip"
    if not path.exists():
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                _fetch(source, path)
    return ZipTree(path)


def store_package(package: Path) -> str:
    """Put a downloaded package into the cache, and return its SHA-256."""
    digest = hashlib.sha256(package.read_bytes()).hexdigest()
    write_tree(read_archive(package), cache_dir("sources") / f"{digest}.zip")
    return digest


def _fetch(source: Source, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "package")
        download(source.url, source.filename, package)
        digest = hashlib.sha256(package.read_bytes()).hexdigest()
        if digest != source.sha256:
            raise LongcodeError(
                f"{source.url} has the wrong hash: the dataset pins SHA-256 {source.sha256}, but the download "
                f"has {digest}. Nothing was cached. Try again; if it repeats, check your mirror or proxy "
                "(PIP_INDEX_URL, NPM_CONFIG_REGISTRY), or use an export of the dataset."
            )
        write_tree(read_archive(package), path)


def download(url: str, filename: str | None, target: Path) -> None:
    """Download the file of a `pkg:pypi/` or `pkg:npm/` URL."""
    import requests

    for attempt in range(1, ATTEMPTS + 1):
        try:
            response = requests.get(_address(url, filename), timeout=TIMEOUT)
            response.raise_for_status()
            target.write_bytes(response.content)
            return
        except requests.RequestException as error:
            if attempt == ATTEMPTS:
                raise unreachable(url, error) from None
            time.sleep(attempt / 2)


def unreachable(url: str, error: Exception) -> LongcodeError:
    # The error's own text holds the mirror's address, which may hold a password.
    status = getattr(getattr(error, "response", None), "status_code", None)
    cause = f"HTTP {status}" if status else type(error).__name__
    return LongcodeError(
        f"Cannot download {url} ({cause}). Check the network, or name a mirror in PIP_INDEX_URL or "
        "NPM_CONFIG_REGISTRY. For an offline machine, run `longcode fetch` on one that has a network and "
        f"copy its cache to {cache_dir()} (LONGCODE_CACHE moves it)."
    )


def pypi_files(name: str) -> list[DistributionPackage]:
    """Every file that a Python project has published."""
    from pypi_simple import PYPI_SIMPLE_ENDPOINT, NoSuchProjectError, PyPISimple

    try:
        with PyPISimple(os.environ.get("PIP_INDEX_URL") or PYPI_SIMPLE_ENDPOINT) as index:
            return index.get_project_page(name, timeout=TIMEOUT).packages
    except NoSuchProjectError:
        raise LongcodeError(f"The package index has no {name!r}. Check the name and PIP_INDEX_URL.") from None


def npm_registry() -> str:
    from packageurl.contrib.purl2url import get_download_url

    mirror = os.environ.get("NPM_CONFIG_REGISTRY") or os.environ.get("npm_config_registry")  # noqa: SIM112
    return (mirror or str(get_download_url("pkg:npm/a@1")).partition("/a/")[0]).rstrip("/")


def _address(url: str, filename: str | None) -> str:
    from packageurl import PackageURL

    purl = PackageURL.from_string(url)
    if purl.type == "npm":
        return "/".join(filter(None, (npm_registry(), purl.namespace, purl.name, "-", filename)))
    for file in pypi_files(purl.name):
        if file.filename == filename:
            return file.url
    raise LongcodeError(
        f"The package index no longer lists {filename} of {url}. Name a mirror that has it in "
        "PIP_INDEX_URL, or use an export of the dataset."
    )
