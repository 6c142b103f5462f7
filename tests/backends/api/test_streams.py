"""A streamed reply is the one that the server would have sent whole."""

import json
import random

from lm_eval_longcode.backends.api.responses import read_body, sort_response
from tests.backends.api.support import ask, connect, question
from tests.support.http import Response
from tests.support.model_server import ModelServer, chat, refusal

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
        streamed, plain = (sort_response(200, read_body(body.encode()), 100).reply for body in bodies)
        assert streamed == plain and plain.text == text


def test_a_stream_that_breaks_off_is_asked_again_and_never_scored():
    deltas = [{"content": piece} for piece in ("An ", "ans", "wer.")]
    failed = [*events(deltas[:2], None), {"error": {"message": "Overloaded", "code": 529}}]
    bodies = iter([stream(events(deltas[:2], None)), stream(failed), stream(events(deltas))])
    with ModelServer(lambda payload: Response(next(bodies).encode())) as server:
        (reply,) = ask(connect(server), question(6000))
    assert [sent["stream_options"] for sent in server.payloads] == [{"include_usage": True}] * 3
    assert reply.text == "An answer." and reply.usage.items() >= USAGE.items()


def test_a_streamed_refusal_is_no_empty_reply():
    body = read_body(stream(events([{"refusal": "I "}, {"refusal": "cannot."}])).encode())
    assert sort_response(200, body, 100).reply.filtered


def test_anthropics_stream_is_read():
    chunks = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 5000, "cache_read_input_tokens": 1000}}},
        {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm."}},
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Yes."}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9}},
        {"type": "message_stop"},
    ]
    with ModelServer(lambda payload: Response(stream(chunks).encode())) as server:
        (reply,) = ask(connect(server, backend="anthropic-chat"), question(6000))
    assert (reply.text, reply.reasoning) == ("Yes.", "Hm.") and "stop_sequences" not in server.payloads[0]
    assert reply.usage.items() >= (USAGE | {"cached_tokens": 1000}).items()


def test_streaming_can_be_turned_off_or_refused_and_cached_replies_hold_either_way():
    with ModelServer(lambda payload: refusal("Unsupported: 'stream'.") if "stream" in payload else "No.") as server:
        backend = connect(server)
        replies = ask(backend, question(decoding={"stream": False}), question(), question())
    assert [reply.text for reply in replies] == ["No."] * 3
    assert ["stream_options" in payload for payload in server.payloads] == [False, True, False, False]
    assert backend.keyed_decoding({"stream": False}) == {}
