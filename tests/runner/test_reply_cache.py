"""What a saved reply's key depends on, and which saved replies still hold."""

import contextlib
import itertools
import json
import pickle
import sqlite3
from dataclasses import replace

import pytest

from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.runner import reply_cache
from lm_eval_longcode.runner.reply_cache import ReplyCache
from tests.runner.support import STORED, Scripted
from tests.support.model_server import ModelServer

QUESTION = Request([{"role": "user", "content": "Well?"}], 8, {"temperature": 0.7})
TARGETS = replace(QUESTION, continuation="def f(n): ...", targets=((6, 7),))
WITH_TOOLS = replace(QUESTION, tools=[{"type": "function"}])


@pytest.fixture
def backend():
    return Scripted(itertools.repeat(Reply("Yes.", "stop")))


@pytest.fixture
def ask(tmp_path, backend):
    with contextlib.closing(ReplyCache(tmp_path / "cache.db", backend)) as cache:
        yield lambda request: dict(cache.generate([request]))[0]


def test_a_reply_is_asked_for_again_only_if_it_could_differ(ask, backend):
    others = [replace(TARGETS, targets=((4, 5),)), replace(TARGETS, continuation="def g(n)")]
    requests = [QUESTION, TARGETS, *others, WITH_TOOLS]
    assert [ask(request).from_cache for request in requests * 2] == [False] * 5 + [True] * 5
    assert ask(replace(WITH_TOOLS, must_answer=True)).from_cache
    backend.run_seed = 2
    assert ask(TARGETS).from_cache and not ask(QUESTION).from_cache
    backend.adds_special_tokens = False
    assert not ask(TARGETS).from_cache and backend.asked == 7


def test_a_saved_call_is_no_reply_to_a_last_turn(ask, backend):
    backend.replies = iter([Reply(tool_calls=[{"id": "1", "name": "f", "arguments": "{}"}]), Reply("Yes.", "stop")])
    assert ask(WITH_TOOLS).tool_calls and ask(replace(WITH_TOOLS, must_answer=True)).text == "Yes."


def test_a_reply_that_its_backend_disowns_is_asked_for_again(ask, backend):
    ask(QUESTION)
    backend.recheck = lambda request, saved: None
    assert not ask(QUESTION).from_cache


def test_a_refusal_holds_until_the_window_changes(ask, backend):
    backend.replies = iter([Reply(failure="too_long"), Reply("Yes.", "stop")])
    assert [ask(QUESTION).failure for _ in range(2)] == ["too_long"] * 2 and backend.asked == 1
    backend.window = 4096
    assert ask(QUESTION).text == "Yes."


def test_what_older_releases_cached_is_asked_again_only_if_it_is_no_reply(lm_eval, tmp_path):
    stale = [
        json.dumps({"failure": "too_long", "detail": 'HTTP 500: {"error": "Context size has been exceeded."}'}),
        json.dumps({"failure": "too_long", "detail": "HTTP 400: Daily token quota exceeded: used 98000 of 100000"}),
        json.dumps({"text": "", "finish_reason": "content_filter"}),
        json.dumps({"text": "Old.", "finish_reason": "stop", "prompt_was_cut": True}),
        "{half",
    ]
    sound = json.dumps({"text": "Paid for.", "finish_reason": "stop", "a_field_that_is_gone": 1})
    with ModelServer(lambda payload: "No.") as server:
        arguments = [*STORED, *server.args(), "--use_cache", tmp_path / "cache"]
        lm_eval(*arguments)
        with contextlib.closing(sqlite3.connect(tmp_path / "cache_rank0.db")) as database, database:
            for row, value in enumerate([*stale, sound], 1):
                database.execute("UPDATE unnamed SET value = ? WHERE rowid = ?", (pickle.dumps(value), row))
        run = lm_eval(*arguments)
    assert sorted(doc["reply"] for doc in run.docs.values()) == [*["No."] * 7, "Paid for."]
    counts = [sum(run.facts(task)[key] for task in run.json["configs"]) for key in ("replies", "cached_replies")]
    assert counts == [8, 8 - len(stale)]


def test_a_locked_full_or_damaged_file_is_explained(tmp_path, backend, monkeypatch):
    monkeypatch.setattr(reply_cache, "LOCK_SECONDS", 0)
    file = tmp_path / "cache.db"
    with contextlib.closing(ReplyCache(file, backend)) as cache:
        with contextlib.closing(sqlite3.connect(file)) as other_run, pytest.raises(LongcodeError, match="is locked"):
            other_run.execute("BEGIN EXCLUSIVE")
            list(cache.generate([QUESTION]))
        cache._database.execute("PRAGMA max_page_count = 3")
        backend.replies = iter([Reply("long " * 10_000)])
        with pytest.raises(LongcodeError, match="cannot grow"):
            list(cache.generate([QUESTION]))
    file.write_bytes(b"This is no database." * 100)
    with pytest.raises(LongcodeError, match="is damaged"):
        ReplyCache(file, backend)
