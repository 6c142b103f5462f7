"""What users stored with a release must open in every later one. Never regenerate tests/stored/format_*."""

import json
import lzma
import shutil
from collections import Counter

import pytest

from lm_eval_longcode.core.record import RECORD_VERSION
from lm_eval_longcode.results.folders import read_runs
from lm_eval_longcode.results.headline import headlines_of
from lm_eval_longcode.results.sharing import published_path
from tests.support import STORED
from tests.support.kinds import KINDS
from tests.support.model_server import samples_of
from tests.support.runs import Run

FIRST = STORED / "format_1"
LADDER = STORED / "format_2"
REACH = STORED / "format_3"
PUBLISHED = published_path("published:oracle").parent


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


def test_a_run_folder_of_version_2_rescores_to_its_numbers(command, tmp_path):
    assert command("longcode", "rescore", LADDER / "run", "--out", tmp_path / "again")[0] == 0
    stored = Run(LADDER / "run")
    assert {doc["record_version"] for doc in stored.docs.values()} == {2}
    assert 0 < stored.value("codeladder_callers", "f1") < 1 == stored.value("codeladder_find", "f1")
    assert Run(tmp_path / "again").outcomes() == stored.outcomes()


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


@pytest.mark.parametrize(
    "path",
    [*sorted(STORED.glob("*/*run")), *sorted(STORED.glob("*/*scores.json")), *sorted(PUBLISHED.glob("*.xz"))],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_every_stored_run_opens_with_all_its_samples_and_scores(path):
    if path.is_dir():
        docs = [json.loads(line)["doc"] for file in path.rglob("samples_*") for line in file.read_text().splitlines()]
    else:
        runs = json.loads(lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_text())["runs"]
        docs = [doc | {"id": key} for run in runs for task in run["samples"].values() for key, doc in task.items()]
    records = [record for run in read_runs(path) for rows in run.records.values() for record in rows]
    assert Counter((r.id, r.scores.get("score")) for r in records) == Counter(
        (doc["id"], doc.get("scores", {}).get("score")) for doc in docs
    )
    assert {record.record_version for record in records} == {RECORD_VERSION}


def codes(path):
    return {finding.code for run in read_runs(path) for found in headlines_of(run) for finding in found.findings}


def test_what_version_1_did_not_log_is_filled_in():
    (run,) = read_runs(FIRST / "run")
    (episode,), (question,) = run.records["graphcode_upstream_1hop"], run.records["longcodeu_dra_t1"]
    assert episode.tool_calls == episode.turns - 1 and question.anchor_name in question.question
    assert run.settings("longcodeu_dra_t1").truncation_check == "none"
    (sampled,) = read_runs(STORED / "vllm_0883017/run")
    assert sampled.settings("longcodeu_dra_t2").facts["sent"] == {"temperature": 1.0}
    assert "sampled_by_mistake" in codes(STORED / "vllm_0883017/run") - codes(FIRST / "run")


def test_rescoring_finds_the_answer_that_the_older_loop_lost_and_still_names_that_loop(command, tmp_path):
    def episode(folder):
        return read_runs(folder)[0].records["graphcode_upstream_1hop"][0]

    assert command("longcode", "rescore", REACH / "chat_run", "--out", tmp_path)[0] == 0
    assert (episode(REACH / "chat_run").scores["score"], episode(tmp_path).scores["score"]) == (0, 1)
    assert {"old_scorer", "old_loop"} <= codes(REACH / "chat_run")
    assert {"old_scorer", "old_loop"} & codes(tmp_path) == {"old_loop"}
    saved = "".join(file.read_text() for file in tmp_path.rglob("results_*"))
    assert not [word for word in ("made-up-key", "made-up-token", "made-up-global", "NaN") if word in saved]
    assert (
        "def keep(" in saved and "prompt ef4a0c" in command("longcode", "rescore", tmp_path, "--out", f"{tmp_path}2")[1]
    )


def test_a_run_of_version_4_rescores_to_its_numbers_and_is_the_run_of_its_file_of_scores(command, tmp_path):
    def summed_up(path):
        return [
            (found.sentence("m"), found.settings[0].identity) for run in read_runs(path) for found in headlines_of(run)
        ]

    stored = STORED / "format_4"
    assert command("longcode", "rescore", stored / "run", "--out", tmp_path)[0] == 0
    assert summed_up(stored / "run") == summed_up(stored / "scores.json")
    assert [sentence for sentence, _ in summed_up(tmp_path)] == [sentence for sentence, _ in summed_up(stored / "run")]
    shown = command("longcode", "show", "callers-8k-000", "--run", stored / "run", "--dataset", LADDER / "recipe")[1]
    assert "===== Prompt =====\nBe brief. " in shown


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
def test_an_older_cache_of_a_local_model_opens_and_its_scores_are_made_again(lm_eval, tmp_path):
    """Its keys hold too little of the weights to tell two checkpoints apart."""
    shutil.copy(REACH / "cache_rank0.db", tmp_path)
    run = lm_eval(
        *("--tasks", "codereach_call", "--limit", 1, "--use_cache", tmp_path / "cache", "--device", "cpu"),
        *("--model", "hf", "--model_args", "pretrained=HuggingFaceTB/SmolLM2-135M,dtype=float32"),
        *("--metadata", json.dumps({"dataset": str(REACH / "recipe"), "lengths": "2k"})),
    )
    assert run.docs["call-2k-000"]["scores"] == pytest.approx(
        Run(REACH / "run").docs["call-2k-000"]["scores"], abs=1e-3
    )
    assert run.facts("codereach_call")["cached_replies"] == 0
