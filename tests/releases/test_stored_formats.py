"""What users stored with a release must open in every later one. Never regenerate tests/stored/format_*."""

import json
import shutil

import pytest

from tests.support import STORED
from tests.support.kinds import KINDS
from tests.support.model_server import samples_of
from tests.support.runs import Run

FIRST, LADDER = STORED / "format_1", STORED / "format_2"


def test_a_recipe_and_its_export_open_whole():
    samples = samples_of(KINDS, None, FIRST / "recipe")
    assert len(samples) == 12 and samples == samples_of(KINDS, None, FIRST / "export")


def test_a_run_folder_rescores_to_its_numbers(command, tmp_path):
    assert command("longcode", "rescore", FIRST / "run", "--out", tmp_path)[0] == 0
    stored, again = Run(FIRST / "run"), Run(tmp_path)
    assert len(stored.docs) == 2 and 0 < stored.value("longcodeu_dra_t1", "score") < 1
    assert all(again.docs[key]["scores"] == pytest.approx(doc["scores"]) for key, doc in stored.docs.items())


def test_a_ladder_recipe_and_its_export_open_whole():
    samples = samples_of(["find", "callers", "callees", "flow"], None, LADDER / "recipe")
    assert len(samples) == 4 and samples == samples_of(["find", "callers", "callees", "flow"], None, LADDER / "export")


def test_a_run_folder_of_version_2_rescores_to_its_numbers_and_is_reported(command, tmp_path):
    assert command("longcode", "rescore", LADDER / "run", "--out", tmp_path / "again")[0] == 0
    stored = Run(LADDER / "run")
    assert {doc["record_version"] for doc in stored.docs.values()} == {2}
    assert 0 < stored.value("codeladder_callers", "f1") < 1 == stored.value("codeladder_find", "f1")
    assert Run(tmp_path / "again").outcomes() == stored.outcomes()
    code, printed = command("longcode", "report", LADDER / "run", "--out", tmp_path / "report")
    assert code == 0 and "CodeLadder on mill" in printed


@pytest.mark.parametrize("folder", [FIRST, LADDER], ids=lambda folder: folder.name)
def test_a_reply_cache_answers_without_its_server(folder, lm_eval, tmp_path, monkeypatch):
    monkeypatch.setattr("requests.Session.send", lambda *_, **__: pytest.fail("a request was made"))
    shutil.copy(folder / "cache_rank0.db", tmp_path)
    stored = Run(folder / "run")
    model = ",".join(f"{key}={value}" for key, value in stored.json["config"]["model_args"].items())
    run = lm_eval(
        *("--tasks", ",".join(stored.results), "--model", "local-chat-completions", "--model_args", model),
        *("--metadata", json.dumps({"dataset": str(folder / "recipe")}), "--use_cache", tmp_path / "cache"),
    )
    assert run.outcomes() == stored.outcomes()
