"""Marks for the providers' prompt caches lower the bill, and change neither the text nor the reply cache's keys."""

import json

import pytest

from benchmarks.billing import PROVIDERS
from benchmarks.billing_server import BillingServer
from lm_eval_longcode.backends.api.prompt_cache import style_for
from lm_eval_longcode.core.options import Options
from tests.backends.api.support import ask, connect, question, statuses
from tests.support.model_server import ModelServer, refusal, samples_of

KINDS = ["cu_p", "cu_sa", "dra_t1", "dra_t2", "cu_dfa", "ldu", "upstream_1hop"]
TASKS = ",".join(f"{'graphcode' if 'hop' in kind else 'longcodeu'}_{kind}" for kind in KINDS)


@pytest.mark.network
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_context_and_a_history_are_paid_for_once(lm_eval, monkeypatch, tmp_path, provider):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-of-the-test")
    *sharing, _, agent = samples_of(KINDS, 1)
    call = json.dumps({"name": "read_file", "arguments": {"path": agent.anchor.path}})
    read = []

    def answer(blocks):
        read.append("".join(block.text for block in blocks))
        return f"<tool_call>{call}</tool_call>"

    def run(marks, *more):
        read.clear()
        server.tokens.clear()
        options = json.dumps({"prompt_cache": marks, "max_turns": 4})
        return lm_eval("--tasks", TASKS, "--limit", 1, *model, "--metadata", options, *more)

    with BillingServer(answer, lambda blocks: [len(block.text) // 4 for block in blocks]) as server:
        backend, arguments = PROVIDERS[provider]
        model = ["--model", backend, "--model_args", f"{arguments.format(url=server.url)},num_concurrent=4"]
        run("off")
        texts, full_bill = sorted(read), server.bill
        marked = run("on", "--use_cache", tmp_path / "cache")
        tokens = server.tokens.copy()
        assert sorted(read) == texts and server.bill < 0.6 * full_bill
        run("off", "--use_cache", tmp_path / "cache")
        assert read == []
    context = len(sharing[0].preamble + sharing[0].context) // 4
    usage = [marked.docs[sample.entry.id]["usage"] for sample in sharing]
    assert sorted(one.get("cached_tokens", 0) for one in usage) == [0] + [context] * 4
    assert sum(one.get("cache_write_tokens", 0) for one in usage) == context
    assert "cache_write_tokens" not in marked.facts("longcodeu_ldu")["usage"]  # Nothing shares its context.
    episode = marked.docs[agent.entry.id]["usage"]
    assert episode["cached_tokens"] > 0.4 * episode["prompt_tokens"]
    assert sum(doc["usage"].get("cached_tokens", 0) for doc in marked.docs.values()) == tokens["read"]


@pytest.mark.parametrize(
    ("words", "marked"),
    [
        ("Unknown parameter: prompt_cache_options", [True, False, False]),
        ("Content must be a string.", [True, False, False]),
        ("No.", [True, False, True, False]),  # The cause may pass.
    ],
)
def test_a_server_that_refuses_the_marks_gets_none(words, marked):
    request = question(group="context", unshared=10, options=Options(prompt_cache="on"))
    with ModelServer(lambda payload: refusal(words) if "prompt_cache_key" in payload else "No.") as server:
        assert statuses(ask(connect(server), request, request)) == ["ok", "ok"]
    assert [isinstance(payload["messages"][0]["content"], list) for payload in server.payloads] == marked


def test_only_known_providers_are_marked_unasked():
    cases = {
        ("auto", "gpt-5.6-sol", "https://api.openai.com/v1"): "openai",
        ("auto", "gpt-6.1-sol", "https://eu.api.openai.com/v1"): "openai",
        ("auto", "gpt-4o", "https://api.openai.com/v1"): "openai-key",
        ("auto", "o3", "https://api.openai.com/v1"): "openai-key",
        ("auto", "anthropic/claude-x", "https://openrouter.ai/api/v1"): "anthropic",
        ("auto", "gpt-5.6", "http://localhost/v1"): None,
        ("on", "mine", "http://localhost/v1"): "openai",
        ("on", "claude-x", "http://localhost/v1"): "anthropic",
        ("off", "gpt-5.6", "https://api.openai.com/v1"): None,
    }
    assert {case: style_for(*case) for case in cases} == cases
