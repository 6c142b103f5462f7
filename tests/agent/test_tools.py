"""The agent's tools, and how calls are read."""

import json
import random

import pytest

from lm_eval_longcode.agent.call_parsing import MAX_REPLAYED_CALL
from lm_eval_longcode.agent.protocols import PROTOCOLS
from lm_eval_longcode.agent.tools import Call
from lm_eval_longcode.agent.wording import AGENT_RULES
from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.scoring.names import answer_names, has_tagged_answer
from lm_eval_longcode.scoring.replies import final_text
from tests.support import STORED

CALLS = [json.loads(line) for line in (STORED / "tool_calls.jsonl").read_text().splitlines()]
MAX_RESULT = 8000
FILES = {
    "pkg/a.py": "def one():\n    return two()\n",
    "pkg/sub/b.py": "".join(f"value_{n} = {n}\n" for n in range(1, 3001)),
    "slow.txt": "a" * 5000 + "!",
}


def run(name, **arguments):
    return AGENT_RULES.open_toolbox(FILES).run(Call(name, arguments))


def test_the_three_tools():
    assert run("list_directory", path=".") == run("list_directory") == "pkg/\nslow.txt"
    assert run("list_directory", path="./pkg/sub/../") == "a.py\nsub/"
    assert run("read_file", path="pkg/a.py") == "1: def one():\n2:     return two()"
    assert (
        run("read_file", path="pkg/sub/b.py", start_line="2999", end_line=9999)
        == "2999: value_2999 = 2999\n3000: value_3000 = 3000"
    )
    assert run("search_in_file", path="pkg/a.py", pattern=r"tw.\(") == "2:     return two()"
    assert run("search_in_file", path="pkg/a.py", pattern="three") == "No line matches."


def test_a_cut_result_says_what_was_left_out():
    read, found = run("read_file", path="pkg/sub/b.py"), run("search_in_file", path="pkg/sub/b.py", pattern="value")
    shown = read.count("\n")
    assert max(len(read), len(found)) <= MAX_RESULT and f"\n{shown}: value_{shown} = {shown}\n" in read
    assert f"start_line={shown + 1}" in read and f"{3000 - shown} more matches" in found
    assert "4601 more characters" in run("read_file", path="slow.txt")


@pytest.mark.parametrize(
    ("name", "arguments", "hint"),
    [
        ("read_file", {"path": "../secret.py"}, "outside the repository"),
        ("read_file", {"path": __file__}, "outside the repository"),
        ("list_directory", {"path": "pkg\\..\\.."}, "outside the repository"),
        ("read_file", {"path": "a.py"}, "Did you mean pkg/a.py?"),
        ("read_file", {"path": "pkg"}, "list_directory"),
        ("list_directory", {"path": "pkg/a.py"}, "read_file"),
        ("read_file", {"path": "pkg/a.py", "start_line": 9}, "from 1 to 2"),
        ("read_file", {"path": "pkg/a.py", "start_line": True}, "whole number"),
        ("read_file", {"file": "pkg/a.py"}, "read_file(path, start_line, end_line)"),
        ("read_file", {"path": "x" * 9999}, "at most 500"),
        ("search_in_file", {"path": "pkg/a.py"}, "pattern is missing"),
        ("search_in_file", {"path": "pkg/a.py", "pattern": "two("}, "Bad regular expression"),
        ("search_in_file", {"path": "slow.txt", "pattern": "(a|aa)+$"}, "takes too long"),
        ("search_in_file", {"path": "slow.txt", "pattern": "((a{999}){999}){999}"}, "too large"),
        ("run", {"call": 1}, "The tools are"),
    ],
)
def test_a_bad_call_gets_a_short_error_to_act_on(name, arguments, hint):
    result = run(name, **arguments)
    assert result.startswith("Error: ") and hint in result and len(result) < 250


@pytest.mark.parametrize(
    "text",
    [
        'Let me look.\n<tool_call>\n{"name": "read_file", "arguments": {"path": "x"}}\n</tool_call>\nIt says nothing.',
        '<tool_call>{"name": "read_file", "arguments": "{\\"path\\": \\"x\\"}"}',
        '<tool_call>```json\n[{"name": "read_file", "parameters": {"path": "x"}}]\n```</tool_call>',
        '```json\n{"name": "read_file", "arguments": {"path": "x"}}\n```',
        "<tool_call>\n<function=read_file>\n<parameter=path>\nx\n</parameter>\n</function>\n</tool_call>",
    ],
)
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_calls_as_models_write_them(protocol, text):
    turn = PROTOCOLS[protocol](AGENT_RULES).read(text, Reply())
    assert [(call.name, call.arguments) for call in turn.calls] == [("read_file", {"path": "x"})]
    assert "It says nothing" not in str(turn.message)


@pytest.mark.parametrize("case", CALLS, ids=lambda case: case["shape"])
def test_calls_in_each_familys_own_form(case):
    def read(protocol, text):
        turn = PROTOCOLS[protocol](AGENT_RULES).read(final_text(text), Reply())
        assert [{"name": call.name, "arguments": call.arguments} for call in turn.calls] == case["calls"]
        return turn

    for protocol in PROTOCOLS:
        assert read(protocol, case["reply"]).recovered == len(case["calls"])
    history = read("text", case["reply"]).message["content"]
    read("text", history)
    if case["calls"]:
        assert "<|" not in history and "｜" not in history
        assert answer_names(final_text(case["reply"])) is None


def test_the_protocols_own_form_is_not_recovered_and_an_echo_is_no_answer():
    own = '<tool_call>\n{"name": "search_in_file", "arguments": {"path": "a.py", "pattern": "\\\\bload"}}\n</tool_call>'
    turn = PROTOCOLS["text"](AGENT_RULES).read(own, Reply())
    assert (turn.recovered, turn.calls[0].arguments["pattern"], turn.message["content"]) == (0, r"\bload", own)
    assert not has_tagged_answer('I will answer as <answer>["name", "name"]</answer>.')
    assert has_tagged_answer('<answer>["name"]</answer>') and has_tagged_answer("<answer>[]</answer>")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_calls_and_their_replay_are_capped_and_a_bad_one_spoils_no_other(protocol):
    bodies = ["{oops", json.dumps({"name": "read_file", "arguments": {"path": "x" * 50_000}})]
    bodies += ['{"name": "list_directory", "arguments": {}}'] * 9
    turn = PROTOCOLS[protocol](AGENT_RULES).read("".join(f"<tool_call>{body}</tool_call>" for body in bodies), Reply())
    results = [AGENT_RULES.open_toolbox(FILES).run(call) for call in turn.calls]
    assert "not valid JSON" in results[0] and results[2:] == ["pkg/\nslow.txt"] * 6
    assert "3 did not" in turn.note and len(json.dumps(turn.message)) < MAX_REPLAYED_CALL + 1200


def test_no_reply_breaks_the_loop():
    pieces = ["<tool_call>", "</tool_call>", '{"name": ', '"search_in_file"', ', "arguments": ', '{"path": "pkg/a.py"']
    pieces += [
        ', "pattern": ',
        '"(?"',
        "}",
        "[",
        "]",
        "null",
        "1e999",
        '"\\ud800"',
        "```",
        "\n",
        "<function=read_file>",
    ]
    pieces += ["read_file", "(path=", ")", "\\", "call:read_file{", "path:", "<arg_key>", "[TOOL_CALLS]", "b'x'", "{"]
    pieces += [case["reply"][: len(case["reply"]) * 2 // 3] for case in CALLS[::4]]
    rng = random.Random(0)
    for _ in range(3000):
        turn = rng.choice(list(PROTOCOLS.values()))(AGENT_RULES).read(
            "".join(rng.choices(pieces, k=rng.randrange(14))), Reply()
        )
        assert all(0 < len(AGENT_RULES.open_toolbox(FILES).run(call).encode()) <= MAX_RESULT for call in turn.calls)
        assert all(isinstance(json.loads(c["function"]["arguments"]), dict) for c in turn.message.get("tool_calls", ()))
