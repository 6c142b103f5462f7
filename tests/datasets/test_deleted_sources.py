"""A package that has left its index costs only its own samples."""

import base64

import pytest

from lm_eval_longcode.core.sample import Source
from lm_eval_longcode.datasets import locate, open_dataset, sources
from lm_eval_longcode.suites.releases import FILES
from tests.support.http import Response, Server
from tests.support.model_server import ModelServer, oracle, samples_of


class Index(Server):
    """Lists `demo-1.0.tar.gz` by an absolute link, for any project, and serves it only with a password."""

    def respond(self, method, path, headers, body):
        if path.startswith("/simple/"):
            link = f'<a href="{self.url}/demo-1.0.tar.gz">demo-1.0.tar.gz</a>'
            return Response(link.encode(), headers={"Content-Type": "text/html"})
        is_known = headers.get("Authorization") == f"Basic {base64.b64encode(b'me:hush').decode()}"
        return Response(b"the package") if is_known else Response({}, 401 if path.endswith(".tar.gz") else 404)


@pytest.mark.network
def test_only_the_deleted_sources_samples_are_errors(lm_eval, command, tmp_path, monkeypatch):
    kept, lost = samples_of(["cu_p"], 2, length="8k")
    pinned = {source.name: source for source in open_dataset("v1").info.sources}
    package = sources.cached_package(pinned[kept.entry.repo].sha256, FILES)
    monkeypatch.setenv("LONGCODE_CACHE", str(tmp_path / "cache"))
    sources.cached_package(pinned[kept.entry.repo].sha256, FILES).write_bytes(package.read_bytes())
    monkeypatch.setattr(locate, "_open", locate._open.__wrapped__)  # as in a new process, nothing is open yet
    chosen = ["--tasks", "longcodeu_cu_p", "--limit", 2, "--metadata", '{"lengths": "8k"}']
    with Index() as index, ModelServer(oracle([kept])) as server:
        monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/simple/")
        run = lm_eval(*chosen, *server.args())
        code, printed = command("longcode", "fetch", *chosen)
    assert [run.value("longcodeu_cu_p", key) for key in ("score", "coverage")] == [1, 0.5]
    assert run.docs[lost.entry.id]["status"] == "error" and "no longer has" in run.docs[lost.entry.id]["detail"]
    assert code == 1 and "1 of 2 samples are ready" in printed and lost.entry.id in printed


def test_a_file_that_answers_404_is_gone_and_the_indexs_password_reaches_its_own_files(tmp_path, monkeypatch):
    monkeypatch.setenv("LONGCODE_CACHE", str(tmp_path))
    with Index() as index:
        monkeypatch.setenv("PIP_INDEX_URL", f"{index.url.replace('//', '//me:hush@')}/simple/")
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", index.url)
        sources.download("pkg:pypi/demo@1.0", "demo-1.0.tar.gz", tmp_path / "package")
        with pytest.raises(sources.SourceGoneError, match=r"pkg:npm/demo@1\.0.*HTTP 404"):
            sources.open_source(Source("demo", "pkg:npm/demo@1.0", "0" * 64, "demo-1.0.tgz"), FILES)
    assert (tmp_path / "package").read_bytes() == b"the package"
    assert sources._with_index_password("http://127.0.0.1:1/demo.tar.gz") == "http://127.0.0.1:1/demo.tar.gz"
