"""Whole builds, with the real language servers, tokenizer and embedders."""

import json
import shlex
import signal
import tempfile
from pathlib import Path

import pytest

from dataset_builder import pipeline
from dataset_builder.languages.python.server import Pyright
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.errors import LongcodeError
from tests.conftest import cold_build
from tests.support.kinds import KINDS
from tests.support.model_server import ModelServer
from tests.support.projects import SCRIPTS, commit, python_files, write

pytestmark = [pytest.mark.slow, pytest.mark.network]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_two_cold_builds_are_byte_identical(toy, tmp_path):
    assert contents(cold_build(tmp_path, hash_seed="2")) == contents(toy)


def test_a_build_has_all_twelve_tasks_and_outlives_its_sources(toy, command):
    assert open_dataset(str(toy)).kinds() == list(KINDS)
    code, printed = command("longcode-builder", "audit", toy)
    assert code == 0 and " 0 faults" in printed


def test_sources_and_skipped_files_are_recorded(toy):
    manifest = json.loads((toy / "recipe.json").read_text())
    tidy, untidy = manifest["sources"]
    assert (tidy["licence"], tidy["first_release"], len(tidy["commit"])) == ("MIT", "2025-01-02", 40)
    assert (untidy["licence"], untidy["commit"], len(untidy["sha256"])) == ("unknown", None, 64)
    skipped = {"environment folder": 2, "generated": 1, "link": 2, "syntax error": 1, "test": 1, "too large": 1}
    assert manifest["build"]["skipped_files"]["harbor"] == skipped
    assert str(toy.parent) not in json.dumps(manifest)


def test_encodings_and_line_ends_arrive_as_text(toy):
    dataset = open_dataset(str(toy))
    entry = next(e for e in dataset.entries("upstream_1hop") if (e.repo, e.language) == ("harbor", "python"))
    files = dataset.load(entry).files
    assert "# café\n" in files["harbor/part1.py"] and "def größe(ü)" in files["harbor/größe.py"]
    assert not any("\r" in text or "\ufeff" in text for text in files.values())


def test_the_shortfall_is_reported_and_the_printed_command_runs(toy, lm_eval):
    printed = (toy.parent / "printed.txt").read_text()
    assert "128k: 0  (short by" in printed
    words = shlex.split(printed.splitlines()[-1])
    with ModelServer(lambda payload: "<answer>[]</answer>") as server:
        run = lm_eval(*words[1 : words.index("--model")], "--limit", 1, *server.args())
    assert len(run.docs) == 12 and run.facts("longcodeu_ldu")["dataset_name"] == "toy"


def test_a_task_without_samples_stops_and_names_those_that_work(tmp_path, command, lm_eval):
    source = write(tmp_path / "small", python_files("small", 3))
    assert command("longcode-builder", "build", source, "--out", tmp_path / "out", "--tasks", "longcodeu_cu_p")[0] == 0
    with ModelServer(lambda payload: "") as server:
        for task, options, message in (
            ("ldu", {}, "have samples: longcodeu_cu_p"),
            ("cu_p", {"lengths": "64k"}, "it has 8k"),
        ):
            metadata = json.dumps(options | {"dataset": str(tmp_path / "out")})
            with pytest.raises(LongcodeError, match=message):
                lm_eval("--tasks", f"longcodeu_{task}", "--metadata", metadata, *server.args())
    assert server.payloads == []


def test_a_failed_build_leaves_the_old_output_and_resumes_without_a_server(tmp_path, command, monkeypatch):
    monkeypatch.setenv("LONGCODE_CACHE", str(tmp_path / "cache"))
    arguments = ["build", write(tmp_path / "small", python_files("small", 3)), "--out", tmp_path / "out"]
    arguments += ["--tasks", "longcodeu_cu_dfa", "--lengths", "8k"]
    command("longcode-builder", *arguments)
    before = contents(tmp_path / "out")

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "write_manifest", interrupt)
        assert command("longcode-builder", *arguments, "--seed", 1)[0] == 130
    assert contents(tmp_path / "out") == before
    monkeypatch.setattr(Pyright, "start", interrupt)
    assert command("longcode-builder", *arguments, "--seed", 1)[0] == 0
    assert contents(tmp_path / "out")[Path("rows.json.xz")] != before[Path("rows.json.xz")]


def test_bad_input_is_named_and_nothing_is_lost(tmp_path, command):
    old = commit(tmp_path / "old", python_files("old", 4), "2020-01-01T00:00:00+00:00")
    mine = write(tmp_path / "mine", {"thesis.tex": "words"})
    out = ["--out", tmp_path / "out"]
    for arguments, message in (
        ([old, "--out", mine], "thesis.tex"),
        ([tmp_path / "nowhere", *out], "There is no folder"),
        ([mine, *out], "no usable code"),
        ([old, *out, "--created-after", "2024-06-30"], "it began on 2020-01-01"),
        ([f"file://{old}@v9", *out], "no branch, tag or commit 'v9'"),
        (["pkg:cargo/x@1", *out], "pkg:pypi/NAME@VERSION"),
    ):
        code, printed = command("longcode-builder", "build", *arguments)
        assert code == 1 and message in printed
    assert (mine / "thesis.tex").read_text() == "words" and not (tmp_path / "out").exists()


def test_a_question_that_could_not_be_scored_is_dropped_and_is_never_written(tmp_path, command, monkeypatch):
    files = {path: text.replace("\ndef ", "\n\fdef ") for path, text in python_files("paged", 5).items()}
    arguments = ["build", write(tmp_path / "paged", files), "--out", tmp_path / "out", "--lengths", "8k"]
    arguments += ["--tasks", "cu_sa,cu_dfa", "--samples", 3]
    code, printed = command("longcode-builder", *arguments)
    assert code == 0 and "cu_sa: the reference reply does not score 1" in printed
    assert command("longcode", "baseline", "oracle", "--dataset", tmp_path / "out", "--out", tmp_path / "run")[0] == 0

    before = contents(tmp_path / "out")
    monkeypatch.setattr(pipeline, "reference_fault", lambda sample: "the reference reply scores 0.500")
    code, printed = command("longcode-builder", *arguments, "--name", "other")
    assert code == 1 and "cu_dfa-8k-000 of paged: the reference reply scores 0.500" in printed
    assert contents(tmp_path / "out") == before


def test_few_resolved_imports_are_warned_of_and_only_helpful_advice_is_given(tmp_path, command):
    files = SCRIPTS | {"web/page.ts": 'import { Box, drawScene } from "$web/index";\n'}
    arguments = ["build", write(tmp_path / "site", files), "--out", tmp_path / "out"]
    code, printed = command("longcode-builder", *arguments)
    assert code == 0 and "only 3 of 5 imports" in printed and "drawScene from $web/index in web/page.ts" in printed
    assert "60.0%  site (3 of 5)" in printed and "LongCodeU needs 30 or more Python functions" in printed
    code, printed = command("longcode-builder", *arguments, "--created-after", "2020-01-01")
    assert code == 1 and "first date is unknown, so no --created-after admits it" in printed
    code, printed = command("longcode-builder", *arguments, "--lengths", "1m")
    assert code == 1 and "LongCodeU has none of these lengths" in printed


def test_a_terminated_build_leaves_no_scratch_copy_and_no_server(tmp_path, command, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setenv("LONGCODE_CACHE", str(tmp_path / "cache"))
    servers = []

    def terminate(self, client):
        assert list(scratch.rglob("part0.py"))
        servers.append(client._process)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Pyright, "wait_until_ready", terminate)
    with pytest.raises(SystemExit, match="143"):
        command("longcode-builder", "build", write(tmp_path / "a", python_files("a", 3)), "--out", tmp_path / "out")
    assert list(scratch.iterdir()) == [] and servers[0].poll() is not None and not (tmp_path / "out").exists()
