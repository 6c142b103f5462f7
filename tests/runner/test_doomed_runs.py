"""A run whose score would tell nothing stops early, and no other does."""

import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.diagnosis import Finding
from lm_eval_longcode.runner.sanity import is_over_a_tenth
from lm_eval_longcode.runner.scheduling import run_jobs
from tests.runner.support import STORED, Scripted, stored_jobs
from tests.support.http import Response
from tests.support.model_server import ModelServer, chat, refusal

THOUGHT = {"completion_tokens": 4096, "completion_tokens_details": {"reasoning_tokens": 4096}}
OUTPUT_LIMIT = "Could not finish the message because max_tokens or model output limit was reached. Please try again."
THINKING = {
    "hidden": chat("", "length", THOUGHT),
    "open": chat("<think>Let me see which function", "length"),
    "told by a 400": refusal(OUTPUT_LIMIT),
}
CUT_OFF, ANSWER = Reply("<think>Let me see", "length"), Reply("No.", "stop")
BYTE_MARKS = Reply("defĠfee(total):ĊĠĠĠĠreturnĠtotal", "stop")


def stop_of(jobs, replies):
    """Return the message with which a run stops, or None; and how many replies it asked for."""
    backend = Scripted(replies)
    try:
        run_jobs(jobs, backend, progress=False)
    except LongcodeError as error:
        return str(error), backend.asked
    return None, backend.asked


@pytest.mark.parametrize("case", THINKING)
def test_a_run_of_cut_off_reasoning_stops_and_its_resumption_pays_nothing(lm_eval, tmp_path, case):
    with ModelServer(lambda payload: THINKING[case]) as server:
        for _ in range(2):
            with pytest.raises(LongcodeError, match=r"max_gen_toks.*sanity_checks=warn"):
                lm_eval(*STORED, *server.args(), "--use_cache", tmp_path / "cache")
            assert len(server.payloads) == 1


def test_our_default_budget_may_cut_off_a_tenth_of_the_reasoning_and_no_more():
    assert stop_of(stored_jobs(40), itertools.cycle([*[ANSWER] * 9, CUT_OFF])) == (None, 40)
    message, asked = stop_of(stored_jobs(40), itertools.cycle([*[ANSWER] * 4, CUT_OFF]))
    assert asked == 25 and message.startswith(str(Finding("reasoning_cut_off", 5, 25)))


def test_failed_samples_do_not_dilute_the_share():
    replies = [CUT_OFF, *[ANSWER] * 4, *[Reply(failure="too_long")] * 15]
    assert stop_of(stored_jobs(20), replies)[0].startswith(str(Finding("reasoning_cut_off", 1, 5)))


def test_an_answer_that_the_budget_cuts_off_and_repeated_output_stop_nothing():
    for reply in (Reply("def fee(total):\n    return", "length"), Reply("The" + "!" * 300, "length")):
        assert stop_of(stored_jobs(12), itertools.repeat(reply)) == (None, 12)


def test_a_users_own_budget_stops_a_run_only_if_nearly_all_reasoning_is_cut_off():
    assert stop_of(stored_jobs(20, budget=99), itertools.cycle([ANSWER, CUT_OFF])) == (None, 20)
    assert stop_of(stored_jobs(20, budget=99), itertools.repeat(CUT_OFF))[1] == 8


def test_the_user_may_go_on_regardless_and_is_warned_once():
    backend = Scripted(itertools.repeat(CUT_OFF))
    run_jobs(stored_jobs(12, sanity_checks="warn"), backend, progress=False)
    assert backend.asked == 12 and backend.warnings == [str(Finding("reasoning_cut_off", 2, 2))]


def test_a_run_that_goes_wrong_later_is_stopped_then():
    message, asked = stop_of(stored_jobs(90), itertools.chain([ANSWER] * 10, itertools.repeat(BYTE_MARKS)))
    assert asked == 55 and message.startswith(str(Finding("byte_marks", 45, 50)))


def stopping_point(cut_off):
    counts = enumerate(itertools.accumulate(cut_off), 1)
    return next((seen for seen, count in counts if is_over_a_tenth(count, seen, len(cut_off) - seen)), None)


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.booleans(), min_size=1, max_size=60))
def test_no_run_above_a_tenth_reaches_its_end(cut_off):
    assert 10 * sum(cut_off) <= len(cut_off) or stopping_point(cut_off)


def test_a_large_run_stops_early_above_a_tenth_and_seldom_well_below():
    rng = random.Random(0)

    def points(share):
        return [stopping_point([rng.random() < share for _ in range(4000)]) for _ in range(100)]

    assert sorted(points(0.2))[50] < 100 and sorted(points(0.5))[50] <= 10
    assert sum(point is not None for point in points(0.03)) <= 1


class Llama(ModelServer):
    def respond(self, method, path, headers, body):
        if path == "/v1/models":
            return Response({"data": [{"id": "m", "meta": {"n_ctx": 65536, "n_ctx_train": 4096}}]})
        return super().respond(method, path, headers, body)


def test_samples_past_the_trained_window_are_marked(lm_eval):
    lengths = itertools.cycle([10, 3000])
    with Llama(lambda payload: chat("No.", usage={"completion_tokens": next(lengths)})) as server:
        run = lm_eval(*STORED, *server.args())
    marks = {doc["usage"]["completion_tokens"]: doc["past_trained_window"] for doc in run.docs.values()}
    assert marks == {10: False, 3000: True} and run.facts("longcodeu_cu_sa")["trained_window"] == 4096
