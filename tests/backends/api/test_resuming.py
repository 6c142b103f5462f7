"""Runs on a server that are resumed from the reply cache."""

import itertools
import signal
import subprocess
import threading
import time

import pytest

from tests.support.http import DROP
from tests.support.model_server import ModelServer, first_prompt, refusal, samples_of
from tests.support.runs import program

pytestmark = pytest.mark.network
TASK = "longcodeu_cu_sa"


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
