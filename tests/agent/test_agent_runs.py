"""GraphCode episodes through the real command."""

import itertools
import json

import pytest

from lm_eval_longcode.errors import LongcodeError
from tests.support.golden import RECIPE
from tests.support.kinds import GRAPHCODE_KINDS
from tests.support.model_server import SMALL_MODEL, ModelServer, chat, first_prompt, samples_of

TASK = "graphcode_upstream_1hop"


def turn_of(payload):
    return sum(message["role"] == "assistant" for message in payload["messages"])


def written(name, arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"


def harmony(name, arguments):
    thought = "<|channel|>analysis<|message|>Look.<|end|><|start|>assistant"
    return f"{thought}<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>{json.dumps(arguments)}"


def native(name, arguments):
    call = {"id": "abc123xyz", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return chat(None, "tool_calls", tool_calls=[call])


def explorer(samples, call):
    def answer(payload):
        sample = next(sample for sample in samples if first_prompt(payload).endswith(sample.question))
        steps = [
            ("list_directory", {"path": "."}),
            ("read_file", {"path": sample.anchor.path, "start_line": 1, "end_line": 3}),
            ("search_in_file", {"path": sample.anchor.path, "pattern": sample.anchor.name}),
        ]
        return call(*steps[turn_of(payload)]) if turn_of(payload) < 3 else sample.reference

    return answer


@pytest.mark.parametrize(
    ("protocol", "call", "recovered"),
    [("text", written, 0), ("text", harmony, 3), ("native", native, 0), ("native", written, 3)],
)
def test_an_agent_that_uses_all_three_tools_and_answers(lm_eval, protocol, call, recovered):
    samples = samples_of(GRAPHCODE_KINDS, 1, RECIPE)
    with ModelServer(explorer(samples, call)) as server:
        options = json.dumps({"tool_protocol": protocol, "dataset": str(RECIPE)})
        run = lm_eval("--tasks", "graphcode", "--limit", 1, "--metadata", options, *server.args("num_concurrent=3"))
    keys = ("f1", "exact_match", "pass@0.5", "coverage", "turns")
    assert [run.value("graphcode", key) for key in keys] == [1, 1, 1, 1, 4]
    assert [turn_of(payload) for payload in server.payloads] == sorted([0, 1, 2, 3] * 4)
    assert {"tools" in payload for payload in server.payloads} == {protocol == "native"}
    for sample in samples:
        doc = run.docs[sample.entry.id]
        assert (doc["files_opened"], doc["recovered_calls"]) == ([sample.anchor.path], recovered)
        results = [message["content"] for message in doc["transcript"][2::2]]
        assert len(results) == 3 and sample.anchor.name in results[2] and not any("Error: " in r[:30] for r in results)
        sent = [p["messages"] for p in server.payloads if first_prompt(p).endswith(sample.question)]
        assert all(later[: len(earlier)] == earlier for earlier, later in itertools.pairwise(sent))
        assert protocol == "native" or sent[0][0]["content"] == sample.prompt


def test_a_server_is_told_that_the_last_turn_has_no_tools(lm_eval):
    (sample,) = samples_of(["upstream_1hop"], 1, RECIPE)

    def answer(payload):
        if "tools" not in payload or payload.get("tool_choice") == "none":
            return json.dumps(sample.gold)
        return native("read_file", {"path": sample.anchor.path, "start_line": turn_of(payload)})

    options = json.dumps({"tool_protocol": "native", "dataset": str(RECIPE), "max_turns": 3})
    with ModelServer(answer) as server:
        run = lm_eval("--tasks", TASK, "--limit", 1, "--metadata", options, *server.args())
    assert [run.value(TASK, key) for key in ("f1", "turns")] == [1, 3]


@pytest.mark.network
def test_a_backend_without_native_tools_says_so_first(lm_eval):
    with (
        ModelServer(lambda payload: "") as server,
        pytest.raises(LongcodeError, match="cannot do tool_protocol=native"),
    ):
        model = server.args("max_length=8192", "local-completions", SMALL_MODEL)
        lm_eval("--tasks", TASK, "--limit", 1, "--metadata", '{"tool_protocol": "native"}', *model)
    assert server.payloads == []
