"""Fetching pinned packages."""

import hashlib
import io
import tarfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from dataset_builder.sources import pin
from dataset_builder.sources.specs import Spec
from lm_eval_longcode.core.sample import Source
from lm_eval_longcode.datasets import locate, retries
from lm_eval_longcode.datasets.sources import open_source
from lm_eval_longcode.errors import LongcodeError, SampleError
from lm_eval_longcode.suites.releases import FILES
from tests.support.http import Response, Server


def package():
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        for name in ("demo-1.0/demo/a.py", "demo-1.0/../../escape.py", "/absolute.py", "demo-1.0/link.py"):
            member = tarfile.TarInfo(name)
            member.type, member.size = (tarfile.SYMTYPE, 0) if "link" in name else (tarfile.REGTYPE, 7)
            member.linkname = "../outside.py"
            tar.addfile(member, io.BytesIO(b"x = 1\r\n"))
    return data.getvalue()


class Registry(Server):
    data = package()
    downloads = 0
    file_headers = {}  # noqa: RUF012

    def respond(self, method, path, headers, body):
        if path == "/simple/demo/":
            return Response(b'<a href="/demo-1.0.tar.gz">demo-1.0.tar.gz</a>', headers={"Content-Type": "text/html"})
        self.downloads += 1
        if path in ("/demo-1.0.tar.gz", "/@scope/demo/-/demo-1.0.tgz"):
            return Response(self.data, headers=self.file_headers)
        if path == "/withdrawn":
            return Response({"name": "withdrawn", "time": {"unpublished": {"versions": ["1.0.0"]}}})
        return Response({}, 404)


SOURCE = Source("demo", "pkg:pypi/demo@1.0", hashlib.sha256(Registry.data).hexdigest(), "demo-1.0.tar.gz")


@pytest.fixture
def registry(tmp_path, monkeypatch):
    with Registry() as server:
        monkeypatch.setenv("LONGCODE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple/")
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", server.url)
        monkeypatch.setattr(retries, "FIRST_WAIT", 0)
        yield server


@pytest.mark.parametrize("source", [SOURCE, replace(SOURCE, url="pkg:npm/%40scope/demo@1.0", filename="demo-1.0.tgz")])
def test_parallel_runs_fetch_once_and_nothing_escapes(registry, tmp_path, source):
    with ThreadPoolExecutor(4) as pool:
        trees = list(pool.map(lambda _: dict(open_source(source, FILES)), range(4)))
    assert trees == [{"demo/a.py": "x = 1\n"}] * 4 and registry.downloads == 1
    assert list(tmp_path.rglob("*.py")) == []


def test_a_wrong_hash_names_the_package_and_caches_nothing(registry, tmp_path):
    with pytest.raises(LongcodeError, match=r"pkg:pypi/demo@1\.0 has the wrong hash.*mirror"):
        open_source(replace(SOURCE, sha256="0" * 64), FILES)
    assert list(tmp_path.rglob("*.zip")) == []


def test_an_archive_that_a_mirror_labels_as_gzip_encoded_keeps_its_hash(registry):
    registry.file_headers = {"Content-Encoding": "gzip"}
    assert list(open_source(SOURCE, FILES)) == ["demo/a.py"]


def test_a_busy_registry_is_left_alone_for_as_long_as_it_asks(registry, monkeypatch):
    respond = registry.respond
    refused = set()

    def busy_at_first(method, path, headers, body):
        if path in refused:
            return respond(method, path, headers, body)
        refused.add(path)
        return Response({}, 429, {"Retry-After": "7"})

    waits = []
    monkeypatch.setattr(retries, "FIRST_WAIT", 1)
    monkeypatch.setattr(registry, "respond", busy_at_first)
    monkeypatch.setattr(retries, "threading", SimpleNamespace(Event=lambda: SimpleNamespace(wait=waits.append)))
    assert list(open_source(SOURCE, FILES)) == ["demo/a.py"]
    assert waits == [7, 7]  # for the index's page, and for the file


@pytest.mark.parametrize("url", ["pkg:npm/withdrawn", "pkg:npm/withdrawn@1.0.0", "pkg:npm/unknown"])
def test_an_npm_package_without_versions_is_named(registry, url):
    with pytest.raises(LongcodeError, match=r"has no version of '(withdrawn|unknown)'.*unpublished"):
        pin(Spec("package", url))


@pytest.mark.network
def test_only_chosen_sources_are_fetched_and_then_no_network_is_needed(tmp_path, monkeypatch, command):
    monkeypatch.setenv("LONGCODE_CACHE", str(tmp_path))
    monkeypatch.setattr(locate, "_open", locate._open.__wrapped__)  # as in a new process, nothing is open yet
    chosen = ["--tasks", "graphcode_upstream_1hop", "--limit"]
    assert command("longcode", "fetch", *chosen, 1)[0] == 0 and len(list(tmp_path.rglob("*.zip"))) == 1
    with Registry() as gone:
        monkeypatch.setenv("PIP_INDEX_URL", gone.url.replace("//", "//me:hush@"))
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", gone.url)
    assert command("longcode", "baseline", "oracle", *chosen, 1, "--out", tmp_path / "run")[0] == 0
    code, printed = command("longcode", "fetch", *chosen, 2)
    assert code == 1 and "Cannot download pkg:" in printed and "longcode fetch" in printed and "hush" not in printed


@pytest.mark.parametrize("status", [401, 403, 410, 451, 503])
@pytest.mark.parametrize("refused", ["/simple/demo/", "/demo-1.0.tar.gz"])
def test_a_package_that_the_registry_refuses_costs_only_its_own_samples(registry, monkeypatch, status, refused):
    respond = registry.respond
    monkeypatch.setattr(registry, "respond", lambda *r: Response({}, status) if r[1] == refused else respond(*r))
    with pytest.raises(SampleError, match=f"HTTP {status}"):
        open_source(SOURCE, FILES)
