"""Servers that fail, refuse or cut, and runs that are killed and resumed."""

import contextlib
import itertools
import json
import pickle
import signal
import sqlite3
import subprocess
import threading
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from lm_eval_longcode.backends.api import transport
from lm_eval_longcode.backends.api import transport as limits
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.runner import reply_cache
from tests.support.http import DROP, Response
from tests.support.model_server import ModelServer, chat, first_prompt, oracle, refusal, samples_of
from tests.support.runs import program

TASK = "longcodeu_cu_sa"
SHORT = ["--tasks", TASK, "--metadata", '{"lengths": "8k"}']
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
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_retried_and_then_becomes_an_error(lm_eval, fault):
    fine, flaky, broken = samples = samples_of(["cu_sa"], 3, length="8k")
    right, tries = oracle(samples), Counter()

    def answer(payload):
        prompt = first_prompt(payload)
        tries[prompt] += 1
        if prompt == fine.prompt or (prompt == flaky.prompt and tries[prompt] > 1):
            return right(payload)
        return time.sleep(1.3) or "" if FAULTS[fault] is SLOW else FAULTS[fault]

    with ModelServer(answer) as server:
        run = lm_eval(*SHORT, "--limit", 3, *server.args("timeout=1,max_retries=2,num_concurrent=3"))
    assert [tries[sample.prompt] for sample in samples] == [1, 2, 2]
    failed = run.docs[broken.entry.id]
    assert (failed["status"], failed["reply"], failed["scores"]) == ("error", "", {}) and failed["detail"]
    assert run.value(TASK, "score") == 1 and run.value(TASK, "coverage") == pytest.approx(2 / 3)
    assert "1 of 3 samples ended in an error" in run.printed


def test_the_window_is_learnt_from_the_server(lm_eval):
    samples = samples_of(["cu_sa"], 5)
    tokens = {sample.prompt: sample.entry.prompt_tokens for sample in samples}
    with ModelServer(lambda p: chat("", usage={"prompt_tokens": tokens[first_prompt(p)]}), window=16384) as server:
        run = lm_eval("--tasks", TASK, "--limit", 5, *server.args())
    assert [doc["status"] for doc in run.docs.values()] == ["unparsed"] * 2 + ["too_long"] * 3
    assert len(server.payloads) <= 3 and run.facts(TASK)["window"] == 16384


def test_a_server_that_cuts_prompts_is_found_out(lm_eval):
    samples = samples_of(["cu_sa"], 4)
    by_prompt = {sample.prompt: sample for sample in samples}

    def answer(payload):
        sample = by_prompt[first_prompt(payload)]
        return chat(sample.reference, usage={"prompt_tokens": min(7000, int(0.85 * sample.entry.prompt_tokens))})

    with ModelServer(answer) as server:
        run = lm_eval("--tasks", TASK, "--limit", 4, *server.args())
    assert [doc["status"] for doc in run.docs.values()] == ["ok"] + ["too_long"] * 3
    assert "The server is cutting prompts" in run.printed


def test_null_content_and_unfinished_reasoning_are_unparsed(lm_eval):
    samples = samples_of(["cu_sa"], 3, length="8k")
    replies = [chat(None, reasoning_content="Hm."), chat(f"<think>\n{samples[1].reference}", "length"), chat("\ud83d")]
    by_prompt = {sample.prompt: reply for sample, reply in zip(samples, replies, strict=True)}
    with ModelServer(lambda payload: by_prompt[first_prompt(payload)]) as server:
        run = lm_eval(*SHORT, "--limit", 3, *server.args())
    assert [run.value(TASK, key) for key in ("score", "unparsed", "coverage")] == [0, 1, 1] and len(run.docs) == 3


@pytest.mark.parametrize(
    ("response", "message", "most"),
    [
        (refusal("Incorrect API key provided: sk-secret-of-the-test", 401), "refuses the API key", 1),
        (refusal("The model `m` does not exist.", 404), "does not serve the model 'm'", 1),
        (refusal("Invalid model name passed in model=m.", 400), "does not serve the model 'm'", 1),
        (refusal("Request rejected.", 400), "Every request .* fails.*Request rejected", 7),
    ],
)
def test_a_fault_that_no_retry_mends_stops_the_run(lm_eval, response, message, most):
    with ModelServer(lambda payload: response) as server, pytest.raises(LongcodeError, match=message) as stop:
        lm_eval(*SHORT, "--limit", 8, *server.args())
    assert len(server.payloads) == most and "sk-secret" not in str(stop.value)


def test_a_server_that_is_down_stops_the_run(lm_eval, monkeypatch):
    # A clock that only the waits between tries move shows how long the real settings let a run go on.
    clock = SimpleNamespace(now=1.0)

    def wait(event, seconds=None):
        if seconds != 2 * transport.FIRST_WAIT:
            return real_wait(event, seconds)
        clock.now += seconds
        return False

    real_wait = threading.Event.wait
    monkeypatch.setattr(transport, "FIRST_WAIT", 1.0)
    monkeypatch.setattr(threading.Event, "wait", wait)
    monkeypatch.setattr(limits, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with ModelServer(lambda payload: "") as server:
        arguments = server.args("max_retries=1")
    with pytest.raises(LongcodeError, match="is down"):
        lm_eval(*SHORT, "--limit", 2, *arguments)
    assert 10 < clock.now < 60


@pytest.mark.parametrize("fault", ["503", "dropped"])
def test_a_gateway_with_no_server_behind_it_stops_the_run_but_a_slow_failure_does_not(lm_eval, monkeypatch, fault):
    monkeypatch.setattr(transport, "UNAVAILABLE_SECONDS", 0.005)
    with ModelServer(lambda payload: FAULTS[fault]) as server:
        with pytest.raises(LongcodeError, match="is down"):
            lm_eval(*SHORT, "--limit", 1, *server.args())
        monkeypatch.setattr(transport, "AT_ONCE_SECONDS", 0)
        assert lm_eval(*SHORT, "--limit", 1, *server.args()).value(TASK, "coverage") == 0


def test_the_cache_is_of_one_model_and_one_setting_and_keeps_no_error(lm_eval, tmp_path):
    first, second, third = samples_of(["cu_sa"], 3)
    replies = {first.prompt: first.reference, second.prompt: refusal("?", 500), third.prompt: refusal("", 413)}
    arguments = ["--tasks", TASK, "--limit", 3, "--use_cache", tmp_path / "cache"]
    with ModelServer(lambda payload: replies[first_prompt(payload)]) as server:

        def calls(*more, **model):
            server.payloads.clear()
            lm_eval(*arguments, *server.args("max_retries=1", **model), *more)
            return len(server.payloads)

        assert calls() == 3
        replies[second.prompt] = second.reference
        assert [calls(), calls()] == [1, 0]
        assert [calls(model="other"), calls("--gen_kwargs", "top_p=0.5")] == [3, 3]
        server.window = 100_000
        assert calls() == 1
    assert b"sk-secret" not in (tmp_path / "cache_rank0.db").read_bytes()


@pytest.mark.slow
def test_a_killed_run_asks_only_for_what_is_missing(lm_eval, tmp_path):
    count, reached = itertools.count(1), threading.Event()

    def answer(payload):
        if next(count) == 9:
            reached.set()
            return time.sleep(5) or DROP
        if len(payload["messages"]) < 5 and "<tool_call>" in first_prompt(payload)[:900]:
            return '<tool_call>{"name": "list_directory", "arguments": {"path": "."}}</tool_call>'
        return right.get(first_prompt(payload))

    right = {sample.prompt: sample.reference for sample in samples_of(["cu_sa", "upstream_1hop"], 4)}
    with ModelServer(answer) as server:
        plain = ["--tasks", f"{TASK},graphcode_upstream_1hop", "--limit", "4", *server.args()]
        cached = [*plain, "--use_cache", str(tmp_path / "cache")]
        with subprocess.Popen([program("lm_eval"), *cached], stderr=subprocess.DEVNULL) as process:
            assert reached.wait(300)
            process.send_signal(signal.SIGKILL)
        resumed = lm_eval(*cached)
        assert len(server.payloads) == 4 + 4 * 3 + 1  # each turn once, and the one that was in flight twice
        assert lm_eval(*cached).outcomes() == resumed.outcomes() and len(server.payloads) == 17
        unbroken = lm_eval(*plain)
    assert resumed.docs == unbroken.docs and resumed.value("graphcode_upstream_1hop", "f1") == 1


def test_cached_replies_are_counted_and_a_change_of_the_served_model_is_named(lm_eval, tmp_path):
    def served_by(name):
        return lambda payload: Response(chat("No.").body | {"model": name})

    with ModelServer(served_by("m-january")) as server:
        arguments = [*SHORT, *server.args(), "--use_cache", tmp_path / "cache"]
        assert "may mix two models" not in lm_eval(*arguments, "--limit", 2).printed
        server.answer = served_by("m-june")
        run = lm_eval(*arguments, "--limit", 3)
    assert [run.facts(TASK)[key] for key in ("replies", "cached_replies")] == [3, 2]
    assert run.facts(TASK)["served_models"] == ["m-january", "m-june"]
    assert (
        "2 of 3 replies came from the cache" in run.printed
        and "by m-january, and the fresh ones by m-june" in run.printed
    )


def test_faults_that_older_versions_cached_and_damaged_entries_are_asked_again(lm_eval, tmp_path):
    samples = samples_of(["cu_sa"], 4, length="8k")
    stale = [
        json.dumps({"failure": "too_long", "detail": 'HTTP 500: {"error": "Context size has been exceeded."}'}),
        json.dumps({"text": "", "finish_reason": "content_filter"}),
        "{half",
    ]
    with ModelServer(oracle(samples)) as server:
        arguments = [*SHORT, "--limit", 4, *server.args(), "--use_cache", tmp_path / "cache"]
        lm_eval(*arguments)
        with contextlib.closing(sqlite3.connect(tmp_path / "cache_rank0.db")) as database, database:
            for row, value in enumerate(stale, 1):
                database.execute("UPDATE unnamed SET value = ? WHERE rowid = ?", (pickle.dumps(value), row))
        run = lm_eval(*arguments)
    assert len(server.payloads) == 4 + 3 and run.value(TASK, "score") == run.value(TASK, "coverage") == 1


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")  # of the harness's connection
def test_a_damaged_locked_or_full_cache_file_is_explained(lm_eval, tmp_path, monkeypatch):
    monkeypatch.setattr(reply_cache, "LOCK_SECONDS", 0)
    file, connect = tmp_path / "cache_rank0.db", sqlite3.connect

    def run(message):
        with pytest.raises(LongcodeError, match=f"cache_rank0.db {message}"):
            lm_eval(*SHORT, "--limit", 1, *server.args(), "--use_cache", tmp_path / "cache")

    def connect_to_full_disk(*args, **kwargs):
        database = connect(*args, **kwargs)
        database.execute("PRAGMA max_page_count = 3")
        return database

    other_run = connect(file, check_same_thread=False)
    with ModelServer(lambda payload: other_run.execute("BEGIN EXCLUSIVE") and "No.") as server:
        run("is locked")
        other_run.close()
        server.answer = lambda payload: "long " * 10_000
        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", connect_to_full_disk)
            run("cannot grow")
        file.write_bytes(b"This is no database." * 100)
        run("is damaged")
    for thread in threading.enumerate():
        if getattr(thread, "exception", None):
            thread.join(10)
