"""Slow replies arrive, and a streamed reply is the one that the server would have sent whole."""

import json
import random

import pytest

from lm_eval_longcode.backends.api import transport as http
from lm_eval_longcode.backends.api.responses import Response as Received
from lm_eval_longcode.backends.api.responses import Sent, classify
from tests.support.http import Response
from tests.support.model_server import ModelServer, chat, refusal, samples_of

TASK = "longcodeu_cu_sa"
ONE = ["--tasks", TASK, "--limit", 1]
USAGE = {"prompt_tokens": 6000, "completion_tokens": 9}


def pieces(text, rng):
    cuts = sorted(rng.choices(range(len(text) + 1), k=4))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def events(deltas, finish="stop"):
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    if finish:
        chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}, {"choices": [], "usage": USAGE}]
    return chunks


def stream(chunks, end="\n"):
    lines = [": keep-alive", *(f"data: {json.dumps(chunk, ensure_ascii=False)}" for chunk in chunks)]
    return "".join(line + end + end for line in lines)


def test_any_way_of_splitting_a_reply_gives_the_same_reply():
    rng = random.Random(0)
    for _ in range(200):
        text, thought, arguments = ("".join(rng.choices('ab \n"é\u2028:data', k=30)) for _ in range(3))
        call = {"id": "c1", "type": "function", "function": {"name": "read_file", "arguments": arguments}}
        deltas = [{"reasoning_content": piece} for piece in pieces(thought, rng)]
        deltas += [{"content": piece} for piece in pieces(text, rng)]
        deltas += [{"tool_calls": [call | {"index": 0, "function": {"name": "read_file"}}]}]
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": p}}]} for p in pieces(arguments, rng)]
        whole = chat(text, "tool_calls", USAGE, reasoning_content=thought, tool_calls=[call]).body
        bodies = [stream(events(deltas, "tool_calls"), rng.choice(["\n", "\r\n"])), json.dumps(whole)]
        streamed, plain = (classify(Received(200, body), Sent(6000, 100)) for body in bodies)
        assert streamed == plain and plain.reply.text == text


def test_a_stream_that_breaks_off_is_asked_again_and_never_scored(lm_eval):
    (sample,) = samples_of(["cu_sa"], 1)
    deltas = [{"content": piece} for piece in pieces(sample.reference, random.Random(1))]
    failed = [*events(deltas[:2], None), {"error": {"message": "Overloaded", "code": 529}}]
    bodies = iter([stream(events(deltas[:2], None)), stream(failed), stream(events(deltas))])
    with ModelServer(lambda payload: Response(next(bodies).encode())) as server:
        run = lm_eval(*ONE, *server.args())
    assert [(sent["stream"], sent["stream_options"]) for sent in server.payloads] == [
        (True, {"include_usage": True})
    ] * 3
    assert run.docs[sample.entry.id]["reply"] == sample.reference and run.facts(TASK)["usage"] == USAGE


def test_anthropics_stream_is_read(lm_eval, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-of-the-test")
    (sample,) = samples_of(["cu_sa"], 1)
    chunks = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 5000, "cache_read_input_tokens": 1000}}},
        {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm."}},
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": sample.reference}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9}},
        {"type": "message_stop"},
    ]
    with ModelServer(lambda payload: Response(stream(chunks).encode())) as server:
        run = lm_eval(*ONE, *server.args(backend="anthropic-chat"))
    doc = run.docs[sample.entry.id]
    assert (doc["reply"], doc["reasoning"], doc["usage"]) == (sample.reference, "Hm.", USAGE | {"cached_tokens": 1000})


def test_streaming_can_be_turned_off_or_refused_and_cached_replies_hold_either_way(lm_eval, tmp_path):
    cache = ["--use_cache", tmp_path / "cache"]
    with ModelServer(lambda payload: refusal("Unsupported: 'stream'.") if "stream" in payload else "No.") as server:
        lm_eval(*ONE, *server.args(), *cache, "--gen_kwargs", "stream=False")
        lm_eval(*ONE, *server.args(), *cache)
        assert len(server.payloads) == 1
        assert lm_eval(*ONE, *server.args()).value(TASK, "coverage") == 1
    assert "stream_options" not in server.payloads[-1]


@pytest.mark.parametrize(("given", "least", "most"), [("", 1200, 10_000), ("timeout=300", 300, 300)])
def test_a_request_may_be_silent_for_twenty_minutes_unless_the_user_says_otherwise(
    lm_eval, monkeypatch, given, least, most
):
    waits, post = [], http._Connection.post
    monkeypatch.setattr(
        http._Connection, "post", lambda *call, timeout: waits.append(timeout[1]) or post(*call, timeout)
    )
    with ModelServer(lambda payload: "No.") as server:
        lm_eval(*ONE, *server.args(given))
    assert least <= min(waits) <= most
