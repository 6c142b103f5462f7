"""The Python API, and the Inspect tasks on top of it."""

import itertools
import json
import math
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from statistics import fmean

import pyarrow.parquet as pq
import pytest

from lm_eval_longcode import samples, score_reply
from lm_eval_longcode.backends.api.trials import TRIAL
from lm_eval_longcode.datasets.recipe import Recipe
from lm_eval_longcode.errors import LongcodeError, SampleError
from lm_eval_longcode.results.diagnosis import Finding
from tests.batch.conftest import LADDER, STORED
from tests.batch.support import openai_result, read_lines, scripted_model, text_of
from tests.support.http import Response
from tests.support.model_server import ModelServer, refusal
from tests.support.runs import program

V1 = str(STORED / "format_1/recipe")


def test_the_api_gives_the_prompts_and_scores_of_the_commands(prompts, score, answer):
    given = list(samples("codeladder", dataset=LADDER))
    assert [sample._asdict() for sample in given] == prompts()
    replies = [{"id": sample.id, "reply": answer(sample._asdict())} for sample in given]
    for doc in score(replies).docs.values():
        (line,) = (line for line in replies if line["id"].startswith(doc["id"]))
        expected = doc["scores"] | {"unparsed": doc["status"] == "unparsed"}
        assert score_reply(line["id"], line["reply"], dataset=LADDER) == expected


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: samples("graphcode"), "uses tools"),
        (lambda: samples("codeladder", length="8k"), "no option `length`"),
        (lambda: samples("codeladder", limit=0), "Wrong limit"),
        (lambda: score_reply("find-8k-000", "x"), "'find-8k-000' is unknown"),
        (lambda: score_reply(next(samples("codeladder", dataset=LADDER)).id, "x"), "is unknown"),
        (lambda: score_reply("call-2k-000--abcdef", "x"), "likelihood"),
        (lambda: score_reply("find-8k-000", None), "as a string"),
    ],
)
def test_the_api_names_a_mistake(call, cause):
    with pytest.raises(LongcodeError, match=cause):
        call()


@pytest.mark.parametrize("task", ["longcodeu_dra_t2", "graphcode_upstream_1hop"])
def test_an_exports_row_is_scored_against_that_export_or_not_at_all(task):
    export = STORED / "format_1/export"
    row = pq.read_table(export / task).to_pylist()[0]
    row_id = row.get("id") or row["sample_id"]
    assert score_reply(row_id, row["reference"], dataset=export)["score"] == 1
    with pytest.raises(LongcodeError, match="is unknown"):
        score_reply(row_id, row["reference"])


def test_a_new_exports_row_names_its_dataset(command, tmp_path):
    assert command("longcode-builder", "export", V1, "--out", tmp_path / "export")[0] == 0
    row = pq.read_table(tmp_path / "export/longcodeu_dra_t2").to_pylist()[0]
    for column in ("id", "full_id"):
        assert score_reply(row[column], row["reference"], dataset=tmp_path / "export")["score"] == 1
    assert row["full_id"] == next(samples("longcodeu_dra_t2", dataset=V1)).id


def test_samples_takes_a_list_of_tasks_and_goes_on_after_a_source_that_cannot_be_had(monkeypatch, caplog):
    def load(recipe, entry):
        if entry.kind == "find":
            raise SampleError("gone")
        return usual(recipe, entry)

    usual = Recipe.load
    monkeypatch.setattr(Recipe, "load", load)
    given = list(samples(["codeladder_find", "codeladder_flow"], dataset=LADDER))
    assert [sample.task for sample in given] == ["codeladder_flow"] and "find-8k" in caplog.text


def whole_body(text, **more):
    """Inspect needs a whole body, as a provider sends it."""
    return Response(openai_result("", text, **more)["response"]["body"])


@pytest.mark.slow
def test_the_inspect_command_sends_and_scores_as_a_live_run(lm_eval, tmp_path):
    answer = scripted_model("longcodeu", dataset=V1)
    with ModelServer(lambda body: whole_body(answer(body))) as server:
        live = lm_eval("--tasks", "longcodeu", *server.args(), "--metadata", json.dumps({"dataset": V1}))
        flags = ["-T", f"dataset={V1}", "--log-dir", tmp_path, "--log-format", "json", "--display", "none"]
        env = {"LOCAL_API_KEY": "none", "LOCAL_BASE_URL": f"{server.url}/v1", "XDG_DATA_HOME": str(tmp_path / "data")}
        command = [program("inspect"), "eval", "lm_eval_longcode/longcodeu", "--model", "openai-api/local/m", *flags]
        done = subprocess.run(command, env=os.environ | env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    (log,) = (json.loads(file.read_text()) for file in tmp_path.glob("*.json"))
    sent = [(body["messages"], body["max_tokens"], body["temperature"]) for body in server.payloads]
    assert len(sent) == 16 and sorted(sent[:8], key=str) == sorted(sent[8:], key=str)
    scores = {sample["metadata"]["id"]: sample["scores"]["longcode"]["value"] for sample in log["samples"]}
    assert scores == {key: doc["scores"]["score"] for key, doc in live.docs.items()} and len(set(scores.values())) > 2
    assert log["results"]["scores"][0]["metrics"]["all"]["value"] == pytest.approx(live.value("longcodeu", "score"))


@pytest.fixture(autouse=True)
def outside_the_clone(monkeypatch):
    """Inspect would find the clone's egg-info, take the package for not installed, and name its tasks without it."""
    monkeypatch.setattr(sys, "path", [path for path in sys.path if Path(path).resolve() != Path(__file__).parents[2]])


@pytest.fixture
def inspect_eval(tmp_path, monkeypatch):
    """Runs stored samples in Inspect against `answer`. Gives the log and the requests."""
    import inspect_ai

    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("LOCAL_API_KEY", "none")

    def run(answer, tasks="longcodeu", dataset=V1, **settings):
        with ModelServer(answer, answers_trials=True) as server:
            model = {"model": "openai-api/local/m", "model_base_url": f"{server.url}/v1", "max_retries": 0}
            task = {"tasks": f"lm_eval_longcode/{tasks}", "task_args": {"dataset": dataset}}
            (log,) = inspect_ai.eval(**task, **model, log_dir=str(tmp_path), display="none", **settings)
        return log, server.payloads

    return run


@pytest.mark.slow
def test_inspect_leaves_out_what_a_live_run_leaves_out_and_shows_coverage(inspect_eval):
    faults = {
        "cu_p": refusal("This model's maximum context length is 4096 tokens. However, you requested 9000 tokens."),
        "dra_t1": whole_body("", finish="content_filter"),
        "dra_t2": refusal("Bad luck."),
    }
    kinds = {
        sample.messages[0]["content"]: sample.task.partition("_")[2] for sample in samples("longcodeu", dataset=V1)
    }
    log, sent = inspect_eval(lambda body: faults.get(kinds[text_of(body)]) or whole_body("No."), max_tokens=77)
    unscored = {sample.metadata["kind"] for sample in log.samples if math.isnan(sample.scores["longcode"].value)}
    score, coverage = log.results.scores
    assert (log.status, unscored, coverage.metrics["all"].value) == ("success", set(faults), 5 / 8)
    assert "longcodeu_cu_p" not in score.metrics and {body["max_tokens"] for body in sent} == {77}
    counts = itertools.cycle([2048, 6400])
    log, _ = inspect_eval(lambda body: whole_body("No.", tokens=next(counts)), "codeladder", LADDER)
    assert sorted(sample.output.stop_reason for sample in log.samples) == ["model_length"] * 2 + ["stop"] * 2


@pytest.mark.slow
def test_the_documented_lines_make_a_run_of_an_inspect_log(inspect_eval, answer, score, tmp_path, monkeypatch):
    bodies = iter([refusal("Bad luck.")])
    log, _ = inspect_eval(lambda body: next(bodies, None) or whole_body(answer(body)), "codeladder", LADDER)
    page = (STORED.parent.parent / "docs/batch.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec(page.rpartition("```python")[2].partition("```")[0].replace("logs/LOG.eval", log.location), {})
    run = score(read_lines(tmp_path))
    scores, coverage = (result.metrics["all"].value for result in log.results.scores)
    assert run.value("codeladder", "coverage") == coverage == 0.75
    assert fmean(doc["scores"]["score"] for doc in run.docs.values() if doc["scores"]) == pytest.approx(scores)


@pytest.mark.slow
def test_inspect_stops_where_a_live_run_stops_and_keeps_its_own_room_for_thinking(inspect_eval):
    log, _ = inspect_eval(lambda body: whole_body("", finish="length"), limit=3)
    assert log.status == "error" and Finding("reasoning_cut_off", 1, 1).text in log.error.message
    log, _ = inspect_eval(lambda body: refusal("No such key.", 403), limit=3)
    assert log.status == "error" and "No such key." in log.error.message
    log, sent = inspect_eval(lambda body: whole_body("No."), limit=1, reasoning_effort="high")
    assert log.status == "success" and not {"max_tokens", "max_completion_tokens"} & sent[0].keys()


@pytest.mark.slow
@pytest.mark.parametrize(("trial", "is_answer"), [("Easy.\n</think>\n\n5", False), ("5", True)])
def test_inspect_scores_a_cut_off_reply_unless_a_trial_shows_it_to_be_reasoning(inspect_eval, answer, trial, is_answer):
    def cut_off(body):
        return whole_body(trial) if text_of(body).startswith(TRIAL) else whole_body(answer(body), finish="length")

    log, _ = inspect_eval(cut_off, "codeladder", LADDER, max_tokens=77)
    score, coverage = (result.metrics["all"].value for result in log.results.scores)
    assert (score > 0, coverage) == (is_answer, 1)


@pytest.mark.slow
def test_inspect_writes_each_context_to_the_cache_once(inspect_eval):
    cached, writes, busy, most_at_once = set(), [], [], []

    def answer(body):
        context = text_of(body)[:4000]
        writes.extend({context} - cached)
        busy.append(threading.get_ident())
        time.sleep(0.2)
        most_at_once.append(len(busy))
        cached.add(context)
        busy.pop()
        return whole_body("No.")

    _, sent = inspect_eval(answer, epochs=3)
    assert len(sent) == 24 and sorted(writes) == sorted(cached) and max(most_at_once) > len(cached)


@pytest.mark.slow
def test_inspect_splits_a_prompt_only_for_the_providers_that_take_a_breakpoint():
    from inspect_ai.model import ModelName

    from lm_eval_longcode.batch.prompts import pending_samples
    from lm_eval_longcode.inspect_tasks import _content

    first, second = (pending.request() for pending in pending_samples("codeladder", 1, {"dataset": LADDER})[:2])
    for name in ("anthropic/claude-x", "openai/gpt-5.6"):
        (context, question), (again, _) = (_content(request, ModelName(name), True) for request in (first, second))
        assert context == again and context.cache_breakpoint and context.text + question.text == text_of(vars(first))
    for name in ("openai/gpt-4.1", "vllm/org/model"):
        assert _content(first, ModelName(name), True) == text_of(vars(first))
