"""When an episode ends, and which reply counts. tests/stored/real_episodes.jsonl has granite-4.0-350m's turns."""

import json
from dataclasses import replace

import pytest

from lm_eval_longcode.agent.call_parsing import find_written_calls
from lm_eval_longcode.agent.episodes import AgentEpisode, final_reply
from lm_eval_longcode.agent.setup import Setup, Wording
from lm_eval_longcode.agent.wording import AGENT_RULES
from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.core.sample import Anchor, Entry, Sample
from lm_eval_longcode.suites.judging import judge
from tests.support import STORED

REAL = [json.loads(line) for line in (STORED / "real_episodes.jsonl").read_text().splitlines()]
PROSE = "It is called by `load` and `save`."
TAGGED = '<answer>["load", "save"]</answer>'
TOO_LONG = Reply(failure="too_long")
both_protocols = pytest.mark.parametrize("protocol", ["text", "native"])


def sample_of(gold=("load", "save"), anchor="send"):
    entry = Entry("id", "upstream_1hop", "acme/net", "python", "net", 1024)
    return Sample(entry, "", "", "Who calls it?", Anchor(name=anchor), tuple(gold), (), "", {"a.py": "send()\n"})


def call(number, content=""):
    return {"content": content, "calls": [{"name": "read_file", "arguments": {"path": "a.py", "end_line": number}}]}


def reply_of(turn, protocol):
    if isinstance(turn, Reply | str):
        return Reply(turn) if isinstance(turn, str) else turn
    text = turn["content"] or ""
    if protocol == "native":
        return Reply(text, tool_calls=[{"id": "c", **call} for call in turn["calls"]])
    return Reply(text + "".join(f"<tool_call>{json.dumps(call)}</tool_call>" for call in turn["calls"]))


def play(turns, protocol, sample=None, max_turns=10):
    """Return the judged record and the requests. The last of `turns` is repeated for as long as it is asked for."""
    options = Options(tool_protocol=protocol, max_turns=max_turns)
    episode = AgentEpisode(sample or sample_of(), Setup(Wording(str, AGENT_RULES), options, has_tools=True))
    requests = []
    while episode.request:
        assert episode.turns_left > 0
        requests.append(episode.request)
        episode.receive(reply_of(turns[min(len(requests), len(turns)) - 1], protocol))
    assert episode.turns_left == 0
    return judge(episode.record), requests


@both_protocols
@pytest.mark.parametrize("case", REAL, ids=lambda case: case["id"].split("__")[2])
def test_a_real_model_that_has_stopped_exploring_is_done_in_three_more_turns(case, protocol):
    record, _ = play(case["turns"], protocol, sample_of(case["gold"], anchor=case["id"].split("__")[2]))
    first_pause = next(number for number, turn in enumerate(case["turns"], 1) if not turn["calls"])
    assert record.turns <= first_pause + 3
    assert record.scores["score"] == pytest.approx(12 / 13 if "immer" in case["id"] else 0)


@both_protocols
@pytest.mark.parametrize(
    ("turns", "count", "score"),
    [
        ([call(1), TAGGED], 2, 1),
        (['["load", "save"]'], 2, 1),
        ([PROSE, "I have said it."], 3, 1),
        ([PROSE, call(1), "That is all that I know of `send`.", "Done."], 5, 1),
        ([PROSE, call(1), call(2, "Let me check `main`."), ""], 6, 1),
        ([call(1), PROSE, call(1)], 4, 1),
        ([PROSE, call(1), "- load", call(2)], 4, 2 / 3),
        (["It may be `main`.", call(1), TAGGED], 3, 1),
        ([call(1, TAGGED), *map(call, range(2, 11))], 10, 1),
        ([call(1, "So far:\n- load\n- save\n"), ""], 4, 1),
        ([PROSE, "<think>It is `main`"], 3, 1),
        ([PROSE, TOO_LONG], 1, 1),
        ([PROSE, "<tool_result>10: \tSTATE</tool_result>", "<output>\n<tool_result>\n1: run"], 3, 1),
        ([PROSE, "- `send` itself", ""], 3, 1),
        (["- `send` itself", "No tool call."], 3, 0),
    ],
)
def test_the_last_reply_that_holds_an_answer_counts(turns, count, score, protocol):
    record, _ = play(turns, protocol)
    assert (record.status, record.turns, record.scores["score"]) == ("ok", count, pytest.approx(score))


@both_protocols
@pytest.mark.parametrize(
    ("turns", "count"),
    [
        ([call(n, "Let me look at `load`.") for n in range(10)], 10),
        (["Let me think."], 3),
        (["`send` is defined in `a.py`."], 3),
    ],
)
def test_only_the_last_turn_forbids_calls_and_talk_is_no_answer(turns, count, protocol):
    record, requests = play(turns, protocol)
    assert (record.status, [request.must_answer for request in requests]) == (
        "unparsed",
        [False] * (count - 1) + [True],
    )


@both_protocols
def test_a_model_may_think_aloud_between_new_calls(protocol):
    turns = ["First the file.", call(1), "Now its end.", call(2), "One more look.", call(3), call(1), TAGGED]
    record, requests = play(turns, protocol)
    assert (record.turns, record.tool_calls, any(request.must_answer for request in requests)) == (8, 4, False)


@both_protocols
def test_a_full_window_or_a_single_turn_asks_for_the_answer(protocol):
    record, requests = play([call(1), call(2), TOO_LONG, "load, save"], protocol)
    assert (record.scores["score"], record.window_full, requests[-1].must_answer) == (1, True, True)
    assert len(requests[-1].messages) < len(requests[-2].messages)
    assert play([TAGGED], protocol, max_turns=1)[1][0].must_answer


def test_the_answer_that_an_older_loop_lost_is_found_in_its_transcript():
    (case,) = (case for case in REAL if "immer" in case["id"])
    record = replace(Record.of_sample(sample_of(case["gold"], "createDraft")), turns=5)
    for turn in case["turns"][:5]:
        calls = {"tool_calls": turn["calls"]} if turn["calls"] else {}
        record.transcript.append({"role": "assistant", "content": turn["content"], **calls})
    assert judge(record).status == "unparsed"
    assert judge(replace(record, reply=final_reply(record))).scores["score"] == pytest.approx(12 / 13)


@both_protocols
def test_no_familys_call_is_taken_for_a_later_answer(protocol):
    for line in (STORED / "tool_calls.jsonl").read_text().splitlines():
        case = json.loads(line)
        if case["calls"]:
            assert play([PROSE, case["reply"]], protocol)[0].reply == PROSE, case["shape"]


@both_protocols
def test_a_model_that_only_repeats_its_calls_is_asked_for_its_answer(protocol):
    record, requests = play([call(1), call(2), call(1), call(2), TAGGED], protocol)
    assert [request.must_answer for request in requests] == [False] * 4 + [True] and record.scores["score"] == 1


@pytest.mark.parametrize(
    ("reply", "names"),
    [
        ('{"name": "send", "arguments": {"to": "a"}}\n', ["send"]),
        ('```json\n{"name": "send", "arguments": {}}\n```', ["send"]),
        ('{"name": "send"}', []),
        ('It builds {"name": "send", "args": []} and posts it.', []),
    ],
)
def test_a_reply_that_is_all_call_is_one_whatever_tool_it_names(reply, names):
    assert [call.name for call in find_written_calls(reply, AGENT_RULES).calls] == names
