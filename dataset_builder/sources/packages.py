"""Pins a package: finds its file, its hash and its dates in the registry."""

from __future__ import annotations

import base64
import hashlib
import tempfile
from pathlib import Path

from packageurl import PackageURL
from packaging.version import InvalidVersion, Version

from dataset_builder.core.rules import RULES
from dataset_builder.sources.wanted import wanted_files
from lm_eval_longcode.core.sample import Source
from lm_eval_longcode.datasets import sources
from lm_eval_longcode.errors import LongcodeError


def parse_purl(url: str) -> PackageURL:
    try:
        purl = PackageURL.from_string(url.replace("npm/@", "npm/%40").replace("==", "@"))
    except ValueError:
        purl = None
    if purl is None or purl.type not in ("pypi", "npm"):
        raise LongcodeError(f"Cannot read {url!r}. Write pkg:pypi/NAME@VERSION or pkg:npm/NAME@VERSION.")
    return purl


def pin_package(purl: PackageURL) -> Source:
    """Download a package and return its pin. With no version in the URL, that is the latest stable release."""
    return _pin_pypi(purl) if purl.type == "pypi" else _pin_npm(purl)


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
        sources.store_package(package, RULES.files)  # so that running the dataset needs no second download
        return sources.store_package(package, wanted_files())
