"""Runs the files of docs/examples on a chat API, in a copy of that folder."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import pytest

from lm_eval_longcode import score
from tests.harness.support import DATA, evaluate
from tests.support.model_server import ModelServer, first_prompt, samples_of
from tests.support.projects import write

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
# `datasets` takes a folder of this name before the Hub's gsm8k.
GSM8K = {
    "openai/gsm8k/README.md": "---\nconfigs: [{config_name: main, data_files: [{split: train, path: rows.jsonl}, "
    "{split: test, path: rows.jsonl}]}]\n---\n",
    "openai/gsm8k/rows.jsonl": "".join(
        json.dumps({"question": f"{n} - {n}?", "answer": "#### 0"}) + "\n" for n in range(9)
    ),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.chdir(shutil.copytree(EXAMPLES, tmp_path / "examples"))


@pytest.mark.slow
@pytest.mark.network
def test_a_config_mixes_a_stock_task_with_a_group_over_three_suites(lm_eval):
    write(Path.cwd(), GSM8K)
    references = {sample.prompt: sample.reference for sample in samples_of(["dra_t2"], 2, length="8k")}
    with ModelServer(lambda payload: references.get(first_prompt(payload), "#### 0")) as server:
        run = lm_eval("--config", "config.yaml", *server.args())
    assert run.results["gsm8k"]["exact_match,strict-match"] == 1
    assert run.value("long_code", "score") == pytest.approx(1 / 3)
    assert run.facts("graphcode_upstream_1hop")["options"]["max_turns"] == 5
    assert run.facts("codeladder_find")["options"]["lengths"] == ["8k"]


def test_our_metrics_score_ones_own_data():
    with ModelServer(lambda payload: "```python\ndef area(side):\n    return side * side\n```") as server:
        row = evaluate(server, ["tasks/own_data.yaml"], apply_chat_template=True)["results"]["own_data"]
    assert (row["codebleu_recall,none"], row["codebleu_precision,none"]) == (0.5, 0.5)


def test_ones_own_metric_and_filter_run_on_our_task():
    (sample,) = samples_of(["dra_t2"], 1, DATA)
    with ModelServer(lambda payload: f"<notes>{sample.reference}</notes>No.") as server:
        row = evaluate(server, ["tasks/own_metric.yaml"], metadata={"dataset": DATA})["results"]["own_metric"]
    values = [row[f"{key},without_notes"] for key in ("score", "recall", "coverage", "length_ratio")]
    assert values == [0, 0, 1, 3 / len(sample.reference)]


def test_an_export_is_scored_by_a_stock_task_and_without_the_harness(command, monkeypatch, capsys):
    assert command("longcode-builder", "export", DATA, "--tasks", "longcodeu_dra_t1", "--out", "export")[0] == 0
    (sample,) = samples_of(["dra_t1"], 1, DATA)
    reply = sample.reference[: len(sample.reference) * 2 // 3]
    wanted = score("longcodeu_dra_t1", reply, sample.gold, sample.neutral, sample.anchor.name)
    assert 0 < wanted["score"] < 1
    with ModelServer(lambda payload: reply) as server:
        row = evaluate(server, ["tasks/over_export.yaml"], apply_chat_template=True)["results"]["over_export"]
    assert (row["codebleu_recall,none"], row["codebleu_precision,none"]) == (wanted["recall"], wanted["precision"])
    monkeypatch.setattr(sys, "argv", ["score_export.py", "export"])
    runpy.run_path("score_export.py")
    assert capsys.readouterr().out.split()[-1] == f"{wanted['score']:.4f}"
