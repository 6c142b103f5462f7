"""GraphCode episodes through the real command."""

import itertools
import json

import pytest

from lm_eval_longcode.agent.wording import AGENT_RULES
from lm_eval_longcode.errors import LongcodeError
from tests.support.kinds import GRAPHCODE_KINDS
from tests.support.model_server import SMALL_MODEL, ModelServer, chat, first_prompt, refusal, samples_of

pytestmark = pytest.mark.network  # They run on release v1.

LAST_TURN, REMINDER = AGENT_RULES.last_turn, AGENT_RULES.reminder
TASK = "graphcode_upstream_1hop"


def turn_of(payload):
    return sum(message["role"] == "assistant" for message in payload["messages"])


def written(name, arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"


def harmony(name, arguments):
    thought = "<|channel|>analysis<|message|>Look.<|end|><|start|>assistant"
    return f"{thought}<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>{json.dumps(arguments)}"


def pythonic(name, arguments):
    return f"[{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})]"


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
    samples = samples_of(GRAPHCODE_KINDS, 2)
    with ModelServer(explorer(samples, call)) as server:
        options = json.dumps({"tool_protocol": protocol, "lengths": "8k"})
        run = lm_eval("--tasks", "graphcode", "--limit", 2, "--metadata", options, *server.args("num_concurrent=3"))
    keys = ("f1", "exact_match", "pass@0.5", "f1_python", "f1_typescript", "coverage", "turns")
    assert [run.value("graphcode", key) for key in keys] == [1, 1, 1, 1, 1, 1, 4]
    assert [turn_of(payload) for payload in server.payloads] == sorted([0, 1, 2, 3] * 8)
    assert {"tools" in payload for payload in server.payloads} == {protocol == "native"}
    for sample in samples:
        doc = run.docs[sample.entry.id]
        assert (doc["files_opened"], doc["recovered_calls"]) == ([sample.anchor.path], recovered)
        results = [message["content"] for message in doc["transcript"][2::2]]
        assert len(results) == 3 and sample.anchor.name in results[2] and not any("Error: " in r[:30] for r in results)
        sent = [p["messages"] for p in server.payloads if first_prompt(p).endswith(sample.question)]
        assert all(later[: len(earlier)] == earlier for earlier, later in itertools.pairwise(sent))
        assert protocol == "native" or sent[0][0]["content"] == sample.prompt


@pytest.mark.parametrize(
    "reply",
    [
        written("list_directory", {"path": "."}),
        pythonic("read_file", {"path": "x"}),
        "Let me think about it some more.",
    ],
)
def test_an_agent_that_never_answers_stops_at_ten_turns(lm_eval, reply):
    with ModelServer(lambda payload: reply) as server:
        run = lm_eval("--tasks", TASK, "--limit", 1, *server.args())
    assert [run.value(TASK, key) for key in ("f1", "turns", "unparsed", "coverage")] == [0, 10, 1, 1]
    endings = [payload["messages"][-1]["content"] for payload in server.payloads]
    assert [LAST_TURN in ending for ending in endings] == [False] * 9 + [True]
    assert (REMINDER in endings[1]) == reply.startswith("Let")


def test_an_answer_beside_calls_counts_only_on_the_last_turn(lm_eval):
    (sample,) = samples_of(["upstream_1hop"], 1)
    with ModelServer(lambda payload: written("list_directory", {}) + sample.reference) as server:
        run = lm_eval("--tasks", TASK, "--limit", 1, "--metadata", '{"max_turns": 3}', *server.args())
    assert (run.value(TASK, "f1"), run.value(TASK, "turns")) == (1, 3)


@pytest.mark.parametrize(("protocol", "call"), [("text", written), ("native", native)])
def test_an_agent_whose_history_fills_the_window_is_asked_for_its_answer(lm_eval, protocol, call):
    (sample,) = samples_of(["upstream_1hop"], 1)

    def answer(payload):
        if turn_of(payload) > 2:
            return refusal("This model's maximum context length is 8192 tokens.")
        if LAST_TURN in payload["messages"][-1]["content"]:
            return ", ".join(sample.gold)
        return call("read_file", {"path": sample.anchor.path})

    with ModelServer(answer) as server:
        run = lm_eval(
            "--tasks", TASK, "--limit", 1, "--metadata", json.dumps({"tool_protocol": protocol}), *server.args()
        )
    assert [run.value(TASK, key) for key in ("f1", "coverage", "turns")] == [1, 1, 4]


def test_a_backend_without_native_tools_says_so_first(lm_eval):
    with (
        ModelServer(lambda payload: "") as server,
        pytest.raises(LongcodeError, match="cannot do tool_protocol=native"),
    ):
        model = server.args("max_length=8192", "local-completions", SMALL_MODEL)
        lm_eval("--tasks", TASK, "--limit", 1, "--metadata", '{"tool_protocol": "native"}', *model)
    assert server.payloads == []
