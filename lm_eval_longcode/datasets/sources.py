"""Pinned sources: fetched on first use, verified, cached and never executed."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from filelock import FileLock

from lm_eval_longcode.core.file_filter import FileFilter
from lm_eval_longcode.core.sample import Source
from lm_eval_longcode.datasets.cache import cache_dir
from lm_eval_longcode.datasets.retries import cause_of, is_busy, retry, status_of
from lm_eval_longcode.datasets.trees import ZipTree, read_archive, write_tree
from lm_eval_longcode.errors import LongcodeError, SampleError

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

T = TypeVar("T")
TIMEOUT = (15, 120)  # seconds to connect, and between bytes


class SourceGoneError(SampleError):
    """The registry answers, and does not give the package. Only the samples that need it are lost."""


def cached_package(sha256: str, wanted: FileFilter) -> Path:
    return cache_dir("sources") / f"{sha256}{wanted.cache_tag}.zip"


def open_source(source: Source, wanted: FileFilter) -> ZipTree:
    """Return a package's wanted files, from the cache or else from its registry."""
    path = cached_package(source.sha256, wanted)
    if not path.exists():
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                _fetch(source, wanted)
    return ZipTree(path)


def store_package(package: Path, wanted: FileFilter) -> str:
    """Put a downloaded package into the cache, and return its SHA-256."""
    digest = hashlib.sha256(package.read_bytes()).hexdigest()
    write_tree(read_archive(package, wanted), cached_package(digest, wanted))
    return digest


def _fetch(source: Source, wanted: FileFilter) -> None:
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
        store_package(package, wanted)


def download(url: str, filename: str | None, target: Path) -> None:
    """Download the file of a `pkg:pypi/` or `pkg:npm/` URL."""
    import requests

    def get() -> bytes:
        response = requests.get(address, headers={"Accept-Encoding": "identity"}, timeout=TIMEOUT, stream=True)
        response.raise_for_status()
        # Some mirrors label a .tar.gz as gzip-encoded. As pip does, ask for no encoding, and decode none.
        response.raw.headers.discard("Content-Encoding")
        return response.content

    address = _address(url, filename)
    target.write_bytes(_from_registry(url, get))


def _from_registry(package: str, request: Callable[[], T]) -> T:
    import requests

    def is_temporary(error: BaseException) -> bool:
        return isinstance(error, requests.RequestException) and (is_busy(error) or not status_of(error))

    try:
        return retry(request, is_temporary)
    except requests.RequestException as error:
        if status_of(error):
            raise _gone(package, f"It answered {cause_of(error)}") from None
        raise LongcodeError(
            f"Cannot download {package} ({cause_of(error)}). Check the network, or name a mirror in PIP_INDEX_URL or "
            "NPM_CONFIG_REGISTRY. For an offline machine, run `longcode fetch` on one that has a network and "
            f"copy its cache to {cache_dir()} (LONGCODE_CACHE moves it)."
        ) from None


def _gone(url: str, cause: str) -> SourceGoneError:
    return SourceGoneError(
        f"The package index does not give {url}. {cause}. Name a mirror that has it in PIP_INDEX_URL or "
        "NPM_CONFIG_REGISTRY, or use an export of the dataset."
    )


def _pypi_index() -> str:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    return os.environ.get("PIP_INDEX_URL") or PYPI_SIMPLE_ENDPOINT


def pypi_files(name: str) -> list[DistributionPackage]:
    """Return every file that a Python project has published."""
    from pypi_simple import NoSuchProjectError, PyPISimple

    try:
        with PyPISimple(_pypi_index()) as index:
            return _from_registry(f"pkg:pypi/{name}", lambda: index.get_project_page(name, timeout=TIMEOUT).packages)
    except NoSuchProjectError:
        raise SourceGoneError(f"The package index has no {name!r}. Check the name and PIP_INDEX_URL.") from None


def npm_page(name: str) -> dict[str, Any]:
    """Return what the registry knows of an npm package that has published versions."""
    import requests

    def get() -> dict[str, Any]:
        response = requests.get(f"{npm_registry()}/{name}", timeout=TIMEOUT)
        if response.status_code in (404, 410):
            return {}
        response.raise_for_status()
        return dict(response.json())

    page = _from_registry(f"pkg:npm/{name}", get)
    if not page.get("versions"):
        raise SourceGoneError(
            f"The npm registry has no version of {name!r}: it was never published, or was unpublished. "
            "Check the name and NPM_CONFIG_REGISTRY, or give the project's git URL."
        )
    return page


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
            return _with_index_password(file.url)
    raise _gone(url, f"It no longer has {filename}")


def _with_index_password(address: str) -> str:
    """As pip does, send the password in the index's URL to the files on the same host, and to no other."""
    index, file = urlsplit(_pypi_index()), urlsplit(address)
    if (index.scheme, index.netloc.rpartition("@")[2]) == (file.scheme, file.netloc):
        return file._replace(netloc=index.netloc).geturl()
    return address
