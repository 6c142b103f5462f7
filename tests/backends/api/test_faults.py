"""Servers that fail or refuse, in the words of tests/stored/server_responses.jsonl among others."""

import threading
import time
from collections import Counter

import pytest

from lm_eval_longcode.backends.api import dispatch, transport
from lm_eval_longcode.datasets import retries
from lm_eval_longcode.errors import LongcodeError
from tests.backends.api.support import ask, case, connect, question, statuses
from tests.support.http import DROP, Response
from tests.support.model_server import ModelServer, first_prompt, refusal

SLOW = object()
FAULTS = {
    "500": refusal("def oops():\n    return 1", 500),
    "503": refusal("Busy.", 503),
    "time-out": SLOW,
    "dripping": Response(b"", drips=True),
    "dropped": DROP,
    "not JSON": Response(b"<html>"),
    "no choices": Response({"choices": []}),
    "an error with 200": Response({"error": {"message": "upstream"}}),
    "out of resources": case("DeepSeek, out"),
    "empty, with no finish reason": case("an empty reply"),
    "a cache that stays full": case("llama.cpp"),
}


def name_of(payload):
    return first_prompt(payload).rstrip(".")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_retried_and_then_becomes_an_error(fault):
    tries = Counter()

    def answer(payload):
        name = name_of(payload)
        tries[name] += 1
        if name == "fine" or (name == "flaky" and tries[name] > 1):
            return "Yes."
        return time.sleep(1.3) or "" if FAULTS[fault] is SLOW else FAULTS[fault]

    concurrency = 1 if "cache" in fault else 3
    with ModelServer(answer) as server:
        backend = connect(server, f"timeout=1,max_retries=2,num_concurrent={concurrency}")
        replies = ask(backend, *(question(name=name) for name in ("fine", "flaky", "broken")))
    assert tries == {"fine": 1, "flaky": 2, "broken": 2} and statuses(replies) == ["ok", "ok", "error"]
    assert replies[2].detail and not replies[2].text


@pytest.mark.parametrize(
    ("start", "status"),
    [
        ("TGI", "too_long"),
        ("OpenRouter", "too_long"),
        ("a refusal in unknown", "error"),
        ("OpenAI, one", "error"),
        ("a content filter", "error"),
        ("a reply cut off", "ok"),
        ("reasoning and no answer", "ok"),
        ("Groq", "ok"),
    ],
)
def test_what_no_retry_changes_is_asked_once(start, status):
    with ModelServer(lambda payload: case(start)) as server:
        assert statuses(ask(connect(server), question())) == [status]
    assert len(server.payloads) == 1


@pytest.mark.parametrize(
    "response",
    [
        refusal("Incorrect API key provided: secret-of-the-test", 401),
        refusal("The model `m` does not exist.", 404),
        refusal("Invalid model name passed in model=m.", 400),
        refusal("This model is only supported in v1/responses and not in v1/chat/completions.", 404),
        case("Anthropic, credit"),
    ],
)
def test_a_fault_that_no_retry_mends_stops_the_run(response):
    with ModelServer(lambda payload: response) as server, pytest.raises(LongcodeError) as stop:
        ask(connect(server), question(), question())
    assert len(server.payloads) == 1 and "secret-of" not in str(stop.value)


def test_a_server_that_is_down_stops_the_run(monkeypatch):
    monkeypatch.setattr(transport, "DOWN_SECONDS", 0.02)
    with ModelServer(lambda payload: "") as server:
        backend = connect(server, "max_retries=1")
    with pytest.raises(LongcodeError, match=server.url):
        ask(backend, question())


@pytest.mark.parametrize("fault", [FAULTS["503"], DROP, refusal("No such page.", 404)])
def test_a_gateway_that_loses_its_server_stops_the_run_unless_only_longer_prompts_fail(monkeypatch, fault):
    monkeypatch.setattr(transport, "UNAVAILABLE_SECONDS", 0)
    with ModelServer(lambda payload: fault if server.payloads[1:] else "Yes.") as server:
        backend = connect(server)
        assert statuses(ask(backend, question(100), question(200))) == ["ok", "error"]
        with pytest.raises(LongcodeError, match=server.url):
            ask(backend, question(100))


def test_a_rate_limit_is_waited_out_without_using_up_tries_but_not_for_ever(monkeypatch):
    monkeypatch.setattr(retries, "RATE_LIMIT_WAIT", 60)
    tries = Counter()

    def answer(payload):
        tries[name_of(payload)] += 1
        return "Yes." if tries["short"] > 5 else case("a rate limit")._replace(status=[413, 429][tries.total() % 2])

    with ModelServer(answer) as server:
        requests = question(900, "long"), question(900, "as long"), question(100, "short")
        assert statuses(ask(connect(server, "max_retries=1"), *requests)) == ["error", "error", "ok"]
    assert tries == {"long": 7, "as long": 1, "short": 6}


def test_retry_after_is_honoured(monkeypatch):
    monkeypatch.setattr(retries, "RATE_LIMIT_WAIT", 10_000)
    times = []
    busy = refusal("Slow down.", 429, {"retry-after": "1"})
    with ModelServer(lambda payload: times.append(time.monotonic()) or ("Yes." if times[1:] else busy)) as server:
        assert statuses(ask(connect(server), question())) == ["ok"]
    assert times[1] - times[0] >= 1


def test_overlapping_requests_that_overflow_a_shared_cache_go_again_with_fewer():
    overlap = threading.Barrier(2, timeout=60)

    def answer(payload):
        return case("llama.cpp") if len(server.payloads) <= 2 and overlap.wait() >= 0 else "Yes."

    with ModelServer(answer) as server:
        replies = ask(connect(server, "num_concurrent=2,max_retries=1"), *[question()] * 3)
    assert statuses(replies) == ["ok"] * 3 and len(server.payloads) == 5


def test_the_gate_halves_once_for_one_crowd_and_grows_back():
    gate = transport.Gate(8)
    gate.narrow(8)
    gate.narrow(8)
    limits = [gate.widen() or int(gate.limit) for _ in range(40)]
    assert limits == sorted(limits) and (limits[0], limits[-1]) == (4, 8)


def test_spent_credit_stops_the_run_and_the_reply_in_flight_still_comes(monkeypatch):
    in_flight, stopping, received = threading.Event(), threading.Event(), []

    def answer(payload):
        if name_of(payload) == "refused":
            return in_flight.wait(60) and case("Anthropic, credit")
        in_flight.set()
        return stopping.wait(60) and "Paid for."

    awaiting = dispatch._await_replies
    monkeypatch.setattr(dispatch, "_await_replies", lambda *args: stopping.set() or awaiting(*args))
    with ModelServer(answer) as server, pytest.raises(LongcodeError):
        for _, reply in connect(server, "num_concurrent=2").generate([question(), question(name="refused")]):
            received.append(reply.text)
    assert received == ["Paid for."]


def test_the_window_is_learnt_from_the_server():
    with ModelServer(lambda payload: "Yes.", window=4096) as server:
        replies = ask(connect(server), question(3000), question(5000), question(20_000))
    assert statuses(replies) == ["ok", "too_long", "too_long"] and len(server.payloads) == 2
