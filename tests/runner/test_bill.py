"""A run says early that it costs more than planned, and stops at its cap."""

import importlib
import itertools
import json
import logging
import sys
import threading
from types import SimpleNamespace

import pytest

from lm_eval_longcode.backends.api.transport import Gate, Slot
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.runner.prompt_cache import style_for
from tests.support.model_server import ModelServer, chat, refusal

SHARING = "longcodeu_cu_p,longcodeu_cu_sa,longcodeu_dra_t1,longcodeu_dra_t2,longcodeu_cu_dfa"


def text_of(payload):
    content = payload["messages"][0]["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def uncached(payload):
    return chat("No.", usage={"prompt_tokens": len(text_of(payload)) // 4, "completion_tokens": 100})


def arguments(limit, **options):
    return ["--tasks", SHARING, "--limit", limit, "--metadata", json.dumps({"lengths": "8k", **options})]


def test_a_cache_that_serves_nothing_is_warned_of_within_the_first_contexts(lm_eval, caplog):
    warned = []

    def answer(payload):
        warned.append(any("prompt cache served" in line.getMessage() for line in caplog.records))
        return uncached(payload)

    with ModelServer(answer) as server:
        lm_eval(*arguments(4), *server.args())
    assert len(warned) == 20 and warned.index(True) <= 8
    assert all(line.levelno == logging.WARNING for line in caplog.records if "So far" in line.getMessage())


def test_a_run_stops_at_its_cap_and_is_resumed_with_nothing_paid_twice(lm_eval, tmp_path):
    def spent():
        return sum(len(text_of(payload)) // 4 * 10 + 100 * 30 for payload in server.payloads) / 1e6

    prices = {"price": 10, "output_price": 30}
    with ModelServer(uncached) as server:
        model = [*server.args("num_concurrent=4"), "--use_cache", tmp_path / "cache"]
        with pytest.raises(LongcodeError, match=r"stops at max_cost=0\.4"):
            lm_eval(*arguments(2, **prices, max_cost=0.4), *model)
        before = spent()
        assert 0.2 < before <= 0.4
        run = lm_eval(*arguments(2, **prices, max_cost=5), *model)
    assert len(server.payloads) == len({text_of(payload) for payload in server.payloads}) == 10
    assert sum(run.facts(task)["cost"] for task in SHARING.split(",")) == pytest.approx(spent() - before)
    assert f"this run spent {spent() - before:.2f}" in run.printed


def test_a_cap_without_a_price_is_refused_before_any_request(lm_eval):
    with ModelServer(uncached) as server, pytest.raises(LongcodeError, match="needs `price`"):
        lm_eval(*arguments(1, max_cost=5), *server.args())
    assert not server.payloads


def test_an_unrelated_400_leaves_the_cache_breakpoints_on(lm_eval):
    numbers = itertools.count()
    with ModelServer(lambda payload: uncached(payload) if next(numbers) else refusal("Bad luck.")) as server:
        lm_eval(*arguments(1, prompt_cache="on"), *server.args())
    assert ["prompt_cache_key" in payload for payload in server.payloads] == [True, False, True, True, True, True]


def test_the_longer_cache_lifetime_and_the_service_tier_are_sent(lm_eval):
    with ModelServer(uncached) as server:
        model = server.args(model="anthropic/claude-x")
        lm_eval(*arguments(1, prompt_cache_ttl="1h"), *model, "--gen_kwargs", "service_tier=flex")
    for payload in server.payloads:
        assert payload["messages"][0]["content"][0]["cache_control"] == {"type": "ephemeral", "ttl": "1h"}
        assert payload["service_tier"] == "flex"


@pytest.mark.parametrize(
    ("model", "url", "is_litellm"),
    [
        ("gpt-5.6-sol", "https://mine.openai.azure.com/openai", False),
        ("openai/gpt-5.6-sol", "https://openrouter.ai/api/v1", False),
        ("azure/gpt-5.6-sol", "", True),
        ("openrouter/openai/gpt-6", "", True),
    ],
)
def test_new_openai_models_get_breakpoints_under_the_names_of_gateways(model, url, is_litellm):
    assert style_for("auto", model, url, is_anthropic_api=False, is_litellm=is_litellm) == "openai"


def test_concurrency_that_was_lowered_comes_back():
    gate = Gate(8)
    gate.narrow(Slot(most_in_flight=8))
    limits = [gate.widen() or gate.limit for _ in range(40)]
    assert (limits[0], limits[-1]) == (4, 8) and limits == sorted(limits)


class Azure(ModelServer):
    def respond(self, method, path, headers, body):
        return super().respond(method, path.replace("/openai/deployments/gpt-5.6/", "/v1/"), headers, body)


def test_azure_sends_requests_side_by_side_and_with_breakpoints(lm_eval, monkeypatch):
    # The harness makes a client of this package, and never uses it.
    monkeypatch.setitem(sys.modules, "openai", SimpleNamespace(AzureOpenAI=dict, __spec__=None))
    importlib.import_module("lm_eval.models.openai_completions")  # The harness knows the name only after this.
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "key-of-the-test")
    both = threading.Barrier(2, timeout=20)
    with Azure(lambda payload: str(both.wait())) as server:
        model = ["--model", "azure-openai-chat-completions", "--model_args"]
        run = lm_eval(
            "--tasks", "longcodeu_cu_sa", "--limit", 2, *model, f"model=gpt-5.6,base_url={server.url},num_concurrent=2"
        )
    assert sorted(doc["reply"] for doc in run.docs.values()) == ["0", "1"]
    assert [payload["prompt_cache_options"] for payload in server.payloads] == [{"mode": "explicit"}] * 2
