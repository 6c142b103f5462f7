"""A context is read once on a server with several replicas, and they share the work evenly."""

import threading
from collections import Counter
from dataclasses import replace

import pytest

from benchmarks.replicas import ReplicaServer
from lm_eval_longcode.backends.api.dispatch import dispatch
from lm_eval_longcode.backends.replicas import Replicas
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.core.options import Options
from tests.backends.api.support import ask, connect, question
from tests.support.model_server import ModelServer


def prefilled(replicas, waves, engine="vllm"):
    with ReplicaServer(replicas, lambda messages: "No.", engine) as server:
        server.args = lambda *more: ModelServer.args(server, *more)
        backend = connect(server, "num_concurrent=8")
        for wave in waves:
            ask(backend, *wave)
    return server.prefilled


@pytest.mark.parametrize(("engine", "option"), [("vllm", None), ("sglang", None), ("a gateway", 4), ("vllm", 9)])
def test_a_contexts_questions_go_to_one_replica(engine, option):
    contexts = [question(1000 * (1 + n % 3), str(n), group=str(n), options=Options(replicas=option)) for n in range(12)]
    waves = [[context for context in contexts for _ in range(3)], contexts]
    tokens = prefilled(4, waves, engine)
    one = prefilled(1, [[replace(request, options=Options()) for request in wave] for wave in waves], engine)
    assert sum(tokens) == sum(one)
    assert max(tokens) <= 1.1 * min(tokens)


def turn(episode, number):
    messages = [{"role": "user", "content": f"{episode} {n}".ljust(2000)} for n in range(number + 1)]
    return Request(messages, 10, continues=True)


def test_an_episodes_turns_go_to_one_replica():
    waves = [[turn(episode, number) for episode in range(number, 9)] for number in range(4)]
    assert sum(prefilled(4, waves)) == sum(prefilled(1, waves))


def test_new_episodes_go_where_the_earlier_ones_were_short():
    replicas = Replicas(2)
    assert replicas.deal([turn("long", 0), turn("short", 0)]) == [0, 1]
    assert replicas.deal([turn("long", 5)]) == [0]
    assert replicas.deal([turn(name, 0) for name in "abcd"]) == [1, 1, 0, 1]


def test_every_replica_has_work_at_once():
    requests = [Request([], number, group=str(number // 3)) for number in range(24)]
    first_four, seen = threading.Barrier(4, timeout=20), []

    def send(request):
        seen.append(request.max_tokens // 6)
        return Reply(str(len(seen) <= 4 and first_four.wait()))

    list(dispatch(requests, lambda request: lambda: send(request), 4, ranks=[number // 6 for number in range(24)]))
    assert Counter(seen[:4]) == dict.fromkeys(range(4), 1)
