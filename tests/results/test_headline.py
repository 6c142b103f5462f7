"""A run's headline, from records whose truth is known."""

from dataclasses import replace

import pytest

from lm_eval_longcode.results.headline import headline, headlines
from lm_eval_longcode.suites.judging import judge
from tests.support.runs import make_record, probe_records, scripted_records, within_window

FACTS = {"dataset_name": "made", "dataset_hash": "abc123", "options": {}}
LADDER = ["find", "callers", "callees", "flow"]


def test_the_sentence_for_a_model_card():
    records = scripted_records(LADDER, 12, lambda number, step: [17, 17, 9, 9, 9][step] + number % 3)
    assert headline(within_window(records, "64k"), FACTS).sentence("m") == (
        "On CodeLadder (dataset made, hash abc123; 48 questions at 8k to 64k), m scores 70.0% F1 (95% interval 67.3 "
        "to 72.7). Its effective length is 16k (95% interval 16k), and coverage is 80.0% (48 samples at 128k did not "
        "fit the window)."
    )


def test_tasks_are_grouped_by_suite_and_seeds_count_once():
    agent = [make_record("upstream_1hop", n, reply='<answer>["load", "save"]</answer>') for n in range(6)]
    again = [replace(record, reply="No idea") for record in agent]
    ladder = scripted_records(["find"], 6, lambda number, step: 10)
    graph, other = headlines([(FACTS, agent), (FACTS, ladder), (FACTS, again)])
    assert (graph.score.mean, graph.score.n, other.score.n, other.score.samples) == (0.5, 6, 6, 30)
    assert "6 questions of upstream 1hop" in graph.sentence("m") and "effective" not in graph.sentence("m")


def test_lengths_are_compared_on_the_same_questions():
    """As in `ladder1`, the longest lengths ask only some of the questions, and here those are the hard ones."""

    def asked(right):
        records = scripted_records(["callees"], 36, right)
        return [r for r in records if r.length in ("8k", "16k", "32k") or int(r.id[-3:]) < 12]

    steady = headline(asked(lambda number, step: 8 if number < 12 else 18), FACTS)
    assert steady.effective_length.length == "128k" and "at least 128k" in steady.sentence("m")
    # The easy questions would hide this fall in the lengths' own scores.
    falling = headline(asked(lambda number, step: (20 - 5 * (step > 2)) if number < 12 else 8), FACTS)
    assert falling.effective_length.length == "32k"


def test_few_questions_and_few_contexts_get_a_warning():
    records = scripted_records(LADDER[:3], 12, lambda n, step: 10) + scripted_records(["flow"], 5, lambda n, step: 10)
    for record in records:
        if record.length in ("64k", "128k"):
            record.context_id = f"{record.length}-{int(record.id[-3:]) % 3}"
    assert headline(records, FACTS).warnings == [
        "Each task weighs 1/4 of the average, though flow has only 5 questions.",
        "At 64k and 128k, the questions share only 3 contexts a length.",
    ]


def test_a_server_that_repeats_one_character_gives_no_effective_length():
    records = scripted_records(["find"], 12, lambda number, step: 18)
    fault = {"reply": "!" * 400, "cut_off": 1, "finish_reason": "length"}
    found = headline([replace(r, **fault) if r.length in ("64k", "128k") else r for r in records], FACTS)
    assert "no effective length (most replies at 64k are repeated output)" in found.sentence("m")
    (warning,) = found.warnings
    assert "24 of 60 samples (40%), at 64k and 128k, the reply was repeated output" in warning


@pytest.mark.parametrize(
    ("right", "lengths", "words"),
    [
        (lambda number, step: 0, ["8k", "16k"], "no effective length (its 8k score is 0)"),
        (lambda number, step: number == 0, ["8k", "16k"], "no effective length (its 8k score is not clearly above 0)"),
        (lambda number, step: 9, ["16k"], "no effective length (only 16k was run)"),
        (lambda number, step: 9, ["16k", "32k"], "at least 32k (95% interval 32k or more; against 16k)"),
    ],
)
def test_an_effective_length_says_what_it_rests_on(right, lengths, words):
    records = [record for record in scripted_records(["find"], 12, right) if record.length in lengths]
    assert words in headline(records, FACTS).sentence("m")


def test_errors_give_the_range_of_the_full_score():
    records = [judge(make_record("upstream_1hop", n, reply='<answer>["load", "save"]</answer>')) for n in range(8)]
    records += [make_record("upstream_1hop", n, status="error") for n in range(8, 12)]
    sentence = headline(records, FACTS).sentence("m")
    assert "scores 100.0% F1" in sentence and "the full score lies between 66.7 and 100.0" in sentence


def test_the_reach_is_by_distance_and_blank_without_a_clear_gain():
    def letting_go(kind, group, distance):
        return (6 + group % 3) * (1 if distance <= 4096 else 0.4)

    found = headline(probe_records(letting_go), FACTS)
    assert found.effective_length.length == "4k" and "bits a probe" in found.sentence("m")
    noise = headline(probe_records(lambda kind, group, distance: group % 3 - 0.9), FACTS)
    assert "no reach (its gain at 2k is not clearly above 0)" in noise.sentence("m")
    assert noise.score.interval(-99, 99)[0] < 0
