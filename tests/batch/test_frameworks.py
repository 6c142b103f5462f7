"""The Python API, and the Inspect tasks on top of it."""

import json
import os
import subprocess

import pytest

from lm_eval_longcode import samples, score_reply
from lm_eval_longcode.errors import LongcodeError
from tests.batch.conftest import LADDER, STORED
from tests.batch.support import openai_result, scripted_model, text_of
from tests.support.http import Response
from tests.support.model_server import ModelServer, refusal
from tests.support.runs import program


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
        (lambda: score_reply("find-8k-000", "x", dataset=LADDER), "'find-8k-000' is unknown"),
        (lambda: score_reply("find-8k-000", None), "as a string"),
    ],
)
def test_the_api_names_a_mistake(call, cause):
    with pytest.raises(LongcodeError, match=cause):
        call()


def with_model_name(answer):
    """Inspect needs a whole body, as a provider sends it."""
    return lambda body: Response(openai_result("", answer(body))["response"]["body"])


def inspect_eval(folder, server, task, options, *arguments):
    """Run the `inspect` command against a local server, and return its log."""
    flags = [part for key, value in options.items() for part in ("-T", f"{key}={value}")]
    flags += ["--log-dir", folder, "--log-format", "json", "--display", "none", "--max-retries", "0", *arguments]
    env = {"LOCAL_API_KEY": "none", "LOCAL_BASE_URL": f"{server.url}/v1", "XDG_DATA_HOME": str(folder / "data")}
    command = [program("inspect"), "eval", f"lm_eval_longcode/{task}", "--model", "openai-api/local/m", *flags]
    done = subprocess.run(command, env=os.environ | env, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    (log,) = folder.glob("*.json")
    return json.loads(log.read_text())


@pytest.mark.slow
def test_inspect_sends_and_scores_as_a_live_run(lm_eval, tmp_path):
    options = {"dataset": str(STORED / "format_1/recipe")}
    with ModelServer(with_model_name(scripted_model("longcodeu", **options))) as server:
        live = lm_eval("--tasks", "longcodeu", *server.args(), "--metadata", json.dumps(options))
        log = inspect_eval(tmp_path, server, "longcodeu", options)
    sent = [(body["messages"], body["max_tokens"], body["temperature"]) for body in server.payloads]
    assert len(sent) == 16 and sorted(sent[:8], key=str) == sorted(sent[8:], key=str)
    scores = {sample["metadata"]["id"]: sample["scores"]["longcode"]["value"] for sample in log["samples"]}
    assert scores == {key: doc["scores"]["score"] for key, doc in live.docs.items()} and len(set(scores.values())) > 2
    assert log["results"]["scores"][0]["metrics"]["all"]["value"] == pytest.approx(live.value("longcodeu", "score"))


@pytest.mark.slow
def test_inspect_leaves_out_a_prompt_that_is_too_long_and_takes_the_users_budget(tmp_path, answer):
    too_long = next(samples("codeladder_flow", dataset=LADDER)).messages[0]["content"]
    error = refusal("This model's maximum context length is 4096 tokens.")
    error.body["error"]["code"] = "context_length_exceeded"
    with ModelServer(lambda body: error if text_of(body) == too_long else with_model_name(answer)(body)) as server:
        log = inspect_eval(tmp_path, server, "codeladder", {"dataset": LADDER}, "--max-tokens", "77")
    result = log["results"]["scores"][0]
    assert "codeladder_flow" not in result["metrics"] and "codeladder_find" in result["metrics"]
    assert {body["max_tokens"] for body in server.payloads} == {77}


@pytest.mark.slow
def test_inspect_splits_a_prompt_only_for_the_providers_that_take_a_breakpoint():
    from inspect_ai.model import ModelName

    from lm_eval_longcode.batch.api import pending_samples
    from lm_eval_longcode.inspect_tasks import _content

    first, second = (pending.request() for pending in pending_samples("codeladder", 1, {"dataset": LADDER})[:2])
    for name in ("anthropic/claude-x", "openai/gpt-5.6"):
        (context, question), (again, _) = (_content(request, ModelName(name), True) for request in (first, second))
        assert context == again and context.cache_breakpoint and context.text + question.text == text_of(vars(first))
    for name in ("openai/gpt-4.1", "vllm/org/model"):
        assert _content(first, ModelName(name), True) == text_of(vars(first))
