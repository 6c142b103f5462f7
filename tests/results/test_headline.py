"""A run's headline and its diagnosis, from records whose truth is known."""

from dataclasses import replace

import pytest

from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.diagnosis import WORDING, Finding, check_any_fits, diagnose
from lm_eval_longcode.results.headline import Headline, chance, closing_lines, headlines_of
from lm_eval_longcode.suites.judging import judge
from tests.support.runs import make_record, model_run, probe_records, scripted_records, within_window

LADDER = ["find", "callers", "callees", "flow"]
RIGHT = '<answer>["load", "save"]</answer>'


def headline(records, **facts):
    (found,) = headlines_of(model_run("m", records, **facts))
    return found


def counts(findings):
    return {finding.code: (finding.count, finding.total) for finding in findings}


def test_the_sentence_for_a_model_card():
    records = scripted_records(LADDER, 12, lambda number, step: [17, 17, 9, 9, 9][step] + number % 3)
    assert headline(within_window(records, "64k"), questions=150).sentence("m") == (
        "On CodeLadder (dataset made, hash abc123; 48 of 600 questions at 8k to 64k), m scores 70.0% (F1; 95% "
        "interval 67.3 to 72.7). Its effective length is 16k (95% interval 16k). Its coverage is 80.0%. 48 of 240 "
        "samples at 128k did not fit the window."
    )


def test_the_closing_lines_name_the_model_the_share_of_the_suite_and_the_rebuild():
    run = model_run(
        "org/name", [make_record("upstream_1hop", n, reply="I cannot say.") for n in range(5)], questions=125
    )
    del run.results["model_name"]  # as without --output_path
    sentence = closing_lines(run).splitlines()[0]
    assert all(words in sentence for words in ("org/name", "5 of 125", "rebuild", Finding("unparsed", 5, 5).text))
    assert "rebuild" not in headline(scripted_records(["find"], 1, lambda number, step: 1)).sentence("m")


def test_seeds_count_once():
    agent = [make_record("upstream_1hop", n, reply=RIGHT) for n in range(6)]
    again = [replace(record, reply="No idea") for record in agent]
    found = Headline(agent + again, [model_run("m", agent).settings("graphcode_upstream_1hop")])
    assert (found.score.mean, found.score.n, found.length_sentence) == (0.5, 6, "")


def test_lengths_are_compared_on_the_same_questions():
    """As in `ladder1`, the longest lengths ask only some of the questions, and here those are the hard ones."""

    def extent(right):
        records = scripted_records(["find"], 36, right)
        return headline(
            [r for r in records if r.length in ("8k", "16k", "32k") or int(r.id[-3:]) < 12]
        ).effective_length

    assert extent(lambda number, step: 8 if number < 12 else 18).text == "at least 128k"
    # The easy questions would hide this fall in the lengths' own scores.
    assert extent(lambda number, step: (20 - 5 * (step > 2)) if number < 12 else 8).text == "32k"


@pytest.mark.parametrize(
    ("kind", "right", "lengths", "context", "length", "remark"),
    [
        ("find", 9, ["8k", "16k"], "full", "16k", ""),
        ("find", 9, ["16k", "32k"], "full", "32k", "against 16k"),
        ("find", 9, ["16k"], "full", None, "only 16k"),
        ("find", 1, ["8k", "16k"], "full", None, "chance"),
        ("callees", 6, ["8k", "16k"], "full", None, "chance"),  # Naming every function of an 8k context earns more.
        ("callees", 16, ["8k", "16k"], "full", "16k", ""),
        *(
            ("find", 16, ["8k", "16k"], way, None, "whole context")
            for way in ("none", "retrieved", "evidence", "tools")
        ),
    ],
)
def test_an_effective_length_needs_the_whole_context_and_a_score_above_chance(
    kind, right, lengths, context, length, remark
):
    records = [r for r in scripted_records([kind], 12, lambda number, step: right + number % 2) if r.length in lengths]
    found = headline(records, options={"context": context}).effective_length
    assert found.length == length and remark in found.remark
    assert chance(kind, "128k") < chance(kind, "8k") < 0.7


def test_a_server_that_repeats_one_character_gives_no_effective_length():
    records = scripted_records(["find"], 12, lambda number, step: 18)
    fault = {"reply": "!" * 400, "cut_off": 1, "finish_reason": "length"}
    found = headline([replace(r, **fault) if r.length in ("64k", "128k") else r for r in records])
    assert found.effective_length.length is None and counts(found.warnings) == {"repeated": (24, 60)}


def test_errors_give_the_range_of_the_full_score():
    records = [make_record("upstream_1hop", n, reply=RIGHT, status="ok" if n < 8 else "error") for n in range(12)]
    found = headline(records)
    assert found.score.bounds == pytest.approx((2 / 3, 1)) and "between 66.7 and 100.0" in found.sentence("m")


def test_the_reach_is_by_distance_and_says_why_it_was_not_measured():
    def letting_go(kind, group, distance):
        return (6 + group % 3) * (1 if distance <= 4096 else 0.4)

    assert headline(probe_records(letting_go)).effective_length.length == "4k"
    assert (
        headline(probe_records(letting_go, lengths=["2k"])).length_sentence
        == "Reach was not measured: only 2k was run."
    )
    assert "too few" in headline(probe_records(letting_go, groups=2)).effective_length.remark
    noise = headline(probe_records(lambda kind, group, distance: group % 3 - 0.9))
    assert "above 0" in noise.effective_length.remark and noise.score.interval(-99, 99)[0] < 0


@pytest.mark.parametrize(
    ("fields", "codes"),
    [
        ({}, []),
        ({"status": "too_long"}, ["too_long"]),
        ({"status": "error", "filtered": True}, ["errors", "filtered"]),
        ({"reply": "I cannot say."}, ["unparsed"]),
        ({"reply": "<think>So", "finish_reason": "length", "cut_off": 1}, ["unparsed", "reasoning_cut_off"]),
        ({"reply": "", "reasoning": "So", "finish_reason": "stop"}, ["unparsed", "reasoning_only"]),
        ({"finish_reason": "length", "cut_off": 1}, ["cut_off"]),
        ({"reply": RIGHT.replace(" ", "") + "ĠsoĠitĠis"}, ["byte_marks"]),
        ({"truncation_check": "none"}, ["unchecked"]),
        ({"past_trained_window": True}, ["past_trained_window"]),
        ({"window_full": True}, ["window_full"]),
    ],
)
def test_each_fault_of_a_sample_has_its_code(fields, codes):
    records = [make_record("upstream_1hop", n, **{"reply": RIGHT} | (fields if n < 3 else {})) for n in range(20)]
    assert counts(diagnose(map(judge, records))) == dict.fromkeys(codes, (3, 20))


def test_faults_of_a_whole_run():
    records = [
        make_record("upstream_1hop", n, reply=RIGHT, tool_calls=0, served_models=["ab"[n % 2]]) for n in range(9)
    ]
    found = {finding.code: finding.about for finding in headline(records, loop_version=0).findings}
    task = "upstream 1hop"
    assert found == {"no_tool_ran": task, "several_models": "a and b", "few_questions": task, "old_loop": "0"}
    ladder = scripted_records(["find"], 12, lambda number, step: 10)
    crowded = [replace(record, context_id="one") if record.length == "128k" else record for record in ladder]
    assert headline(crowded).findings == [Finding("few_contexts", about="128k")]


@pytest.mark.parametrize("code", WORDING)
def test_a_servers_words_reach_only_the_advice_and_without_their_key(code):
    finding = Finding(code, 1, 2, "8k", "def private(): {0} Authorization: Bearer abc123")
    assert "private" not in finding.text and "abc123" not in str(finding)


def test_a_run_in_which_nothing_fits_is_told_the_window_that_it_needs():
    records = [make_record("find", n, length="8k", status="too_long", prompt_tokens=7500 + n) for n in range(3)]
    with pytest.raises(LongcodeError, match="about 9216 tokens"):
        check_any_fits(records)
    assert check_any_fits([*records, make_record("find", 4, length="8k")]) is None
