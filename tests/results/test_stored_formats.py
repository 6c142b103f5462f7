"""What users stored with a release must open in every later one. Never regenerate tests/stored/format_*."""

import json
import shutil

import pytest

from lm_eval_longcode.results.folders import read_runs
from tests.support import STORED
from tests.support.kinds import KINDS
from tests.support.model_server import samples_of
from tests.support.runs import Run

FIRST = STORED / "format_1"
LADDER = STORED / "format_2"
REACH = STORED / "format_3"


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


def test_a_run_of_version_3_and_its_file_of_scores_keep_their_numbers(command, tmp_path):
    assert command("longcode", "rescore", REACH / "run", "--out", tmp_path)[0] == 0
    stored = Run(REACH / "run")
    (doc,) = stored.docs.values()
    assert doc["record_version"] == 3 and doc["scores"]["score"] == pytest.approx(0.1915, abs=1e-4)
    assert Run(tmp_path).outcomes() == stored.outcomes()
    (shared,) = read_runs(REACH / "scores.json")
    (record,) = shared.records["codereach_call"]
    assert (record.id, record.scores) == (doc["id"], doc["scores"])
    assert [probe["distance"] for probe in record.probes] == [probe["distance"] for probe in doc["probes"]]
    (sample,) = samples_of(["call"], 1, REACH / "recipe", "2k")
    assert [probe.definition for probe in sample.probes] == [probe["definition"] for probe in doc["probes"]]


@pytest.mark.slow
@pytest.mark.network
def test_a_cache_of_likelihoods_answers_without_a_forward_pass(lm_eval, tmp_path, monkeypatch):
    monkeypatch.delattr("lm_eval_longcode.backends.hf.score_tokens")
    shutil.copy(REACH / "cache_rank0.db", tmp_path)
    run = lm_eval(
        *("--tasks", "codereach_call", "--limit", 1, "--use_cache", tmp_path / "cache", "--device", "cpu"),
        *("--model", "hf", "--model_args", "pretrained=HuggingFaceTB/SmolLM2-135M,dtype=float32"),
        *("--metadata", json.dumps({"dataset": str(REACH / "recipe"), "lengths": "2k"})),
    )
    assert run.outcomes() == Run(REACH / "run").outcomes()
