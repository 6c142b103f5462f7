"""A run says early that it costs more than planned, and stops at its cap."""

import itertools
import json

import pytest

from lm_eval_longcode.backends.api.prompt_cache import style_for
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.runner.sanity import PromptCacheWatch
from lm_eval_longcode.runner.scheduling import run_jobs
from tests.runner.support import STORED_V1, Scripted, stored_jobs
from tests.support.model_server import ModelServer, chat, refusal

SHARING = "longcodeu_cu_p,longcodeu_cu_sa,longcodeu_dra_t1,longcodeu_dra_t2,longcodeu_cu_dfa"


def text_of(payload):
    content = payload["messages"][0]["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def uncached(payload):
    return chat("No.", usage={"prompt_tokens": len(text_of(payload)) // 4, "completion_tokens": 100})


def arguments(**options):
    return ["--tasks", SHARING, "--metadata", json.dumps({"dataset": STORED_V1, **options})]


@pytest.mark.parametrize("cached", [0, 2000])
def test_a_cache_that_serves_nothing_is_warned_of_once_and_early(cached):
    backend = Scripted(itertools.repeat(Reply("No.", "stop", {"prompt_tokens": 2500, "cached_tokens": cached})))
    warned_at = []
    backend.warn = lambda message: warned_at.append(backend.asked)
    run_jobs(stored_jobs(30), backend, progress=False)
    assert warned_at == ([] if cached else [10])


def test_filtered_replies_count_against_the_cap(lm_eval):
    filtered = chat("", "content_filter", {"prompt_tokens": 100_000, "completion_tokens": 0})
    options = {"dataset": STORED_V1, "price": 10, "max_cost": 2.5}
    with ModelServer(lambda payload: filtered) as server, pytest.raises(LongcodeError, match=r"max_cost=2\.5"):
        lm_eval("--tasks", "longcodeu", "--metadata", json.dumps(options), *server.args())
    assert len(server.payloads) == 2


def test_the_reported_cost_holds_the_trials(lm_eval):
    def answer(payload):
        counts.append(len(text_of(payload)) // 6)
        return chat("No.", usage={"prompt_tokens": counts[-1]})

    counts, options = [], json.dumps({"dataset": STORED_V1, "price": 1e6})
    with ModelServer(answer, answers_trials=True) as server:
        run = lm_eval("--tasks", "longcodeu", "--metadata", options, *server.args())
    assert server.trials and sum(run.facts(task)["cost"] for task in run.json["configs"]) == sum(counts)


def test_a_run_stops_at_its_cap_and_is_resumed_with_nothing_paid_twice(lm_eval, tmp_path):
    def spent():
        return sum(len(text_of(payload)) // 4 * 20 + 100 * 30 for payload in server.payloads) / 1e6

    prices = {"price": 20, "output_price": 30}
    with ModelServer(uncached) as server:
        model = [*server.args("num_concurrent=4,max_length=16384"), "--use_cache", tmp_path / "cache"]
        with pytest.raises(LongcodeError, match=r"stops at max_cost=0\.2"):
            lm_eval(*arguments(**prices, max_cost=0.2), *model)
        before = spent()
        assert 0 < before <= 0.2 and len(server.payloads) < 5
        run = lm_eval(*arguments(**prices, max_cost=5), *model)
    assert len(server.payloads) == len({text_of(payload) for payload in server.payloads}) == 5
    assert sum(run.facts(task)["cost"] for task in SHARING.split(",")) == pytest.approx(spent() - before)


def test_a_cap_without_a_price_is_refused_before_any_request(lm_eval):
    with ModelServer(uncached) as server, pytest.raises(LongcodeError, match="needs `price`"):
        lm_eval(*arguments(max_cost=5), *server.args())
    assert not server.payloads


def test_an_unrelated_400_leaves_the_cache_breakpoints_on(lm_eval):
    numbers = itertools.count()
    with ModelServer(lambda payload: uncached(payload) if next(numbers) else refusal("Bad luck.")) as server:
        lm_eval(*arguments(prompt_cache="on"), *server.args())
    assert ["prompt_cache_key" in payload for payload in server.payloads] == [True, False, True, True, True, True]


def test_the_longer_cache_lifetime_and_the_service_tier_are_sent(lm_eval):
    with ModelServer(uncached) as server:
        model = server.args(model="anthropic/claude-x")
        lm_eval(*arguments(prompt_cache_ttl="1h"), *model, "--gen_kwargs", "service_tier=flex")
    for payload in server.payloads:
        assert payload["messages"][0]["content"][0]["cache_control"] == {"type": "ephemeral", "ttl": "1h"}
        assert payload["service_tier"] == "flex"


@pytest.mark.parametrize(
    ("model", "url", "api"),
    [
        ("gpt-5.6-sol", "https://mine.openai.azure.com/openai", "openai"),
        ("openai/gpt-5.6-sol", "https://openrouter.ai/api/v1", "openai"),
        ("azure/gpt-5.6-sol", "", "litellm"),
        ("openrouter/openai/gpt-6", "", "litellm"),
    ],
)
def test_new_openai_models_get_breakpoints_under_the_names_of_gateways(model, url, api):
    assert style_for("auto", model, url, api) == "openai"


@pytest.mark.parametrize(("first", "caches", "warns"), [(900, True, False), (3000, True, False), (3000, False, True)])
def test_an_agents_turn_shares_what_the_server_counted_for_the_one_before(first, caches, warns):
    """Code has more tokens a character than prose, and no provider caches fewer than 1,024."""
    warnings = []
    watch = PromptCacheWatch(lambda: "Turn it on.", warnings.append)
    for episode in range(30):
        messages = [{"role": "user", "content": f"{episode} " + "word " * first}]
        watch.see(Request(messages, 9, continues=True), Reply(usage={"prompt_tokens": first}))
        messages = [*messages, {"role": "assistant", "content": "Read."}, {"role": "user", "content": "1: f(x)" * 200}]
        usage = {"prompt_tokens": first + 1000, "cached_tokens": first if caches and first > 1024 else 0}
        watch.see(Request(messages, 9, continues=True), Reply(usage=usage))
    assert len(warnings) == warns
