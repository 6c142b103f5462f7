"""A run whose score would tell nothing stops early, and odd replies are counted under their own names."""

import itertools

import pytest

from lm_eval_longcode.errors import LongcodeError
from tests.support.http import Response
from tests.support.model_server import ModelServer, chat, first_prompt, oracle, refusal, samples_of

TASK = "longcodeu_cu_sa"
THOUGHT = {"completion_tokens": 1024, "completion_tokens_details": {"reasoning_tokens": 1024}}
OUTPUT_LIMIT = "Could not finish the message because max_tokens or model output limit was reached. Please try again."
DOOMED = {
    "hidden thinking": (chat("", "length", THOUGHT), "max_gen_toks"),
    "open thinking": (chat("<think>Let me see which function", "length"), "max_gen_toks"),
    "thinking told by a 400": (refusal(OUTPUT_LIMIT), "max_gen_toks"),
    "byte marks": (chat("defĠfee(total):ĊĠĠĠĠreturnĠtotal"), "tokenizer"),
}


def short(limit, **options):
    metadata = ",".join(f"{key}={value}" for key, value in {"lengths": "8k", **options}.items())
    return ["--tasks", TASK, "--limit", limit, "--metadata", metadata]


@pytest.mark.parametrize("case", DOOMED)
def test_a_doomed_run_stops_after_its_first_replies_and_its_resumption_pays_nothing(lm_eval, tmp_path, case):
    response, fix = DOOMED[case]
    with ModelServer(lambda payload: response) as server:
        for _ in range(2):
            with pytest.raises(LongcodeError, match=f"{fix}.*sanity_checks=warn"):
                lm_eval(*short(20), *server.args(), "--use_cache", tmp_path / "cache")
            assert len(server.payloads) == 8


def test_the_user_may_go_on_regardless_and_reasoning_tokens_are_recorded(lm_eval):
    with ModelServer(lambda payload: chat("", "length", THOUGHT | {"prompt_tokens": 6000})) as server:
        run = lm_eval(*short(10, sanity_checks="warn", context="none"), *server.args())
    assert run.printed.count("spent their whole budget on thinking") and run.value(TASK, "score") == 0
    assert run.facts(TASK)["usage"]["reasoning_tokens"] == 10_240 and "10,240 were reasoning" in run.printed


def test_a_run_that_goes_wrong_later_is_stopped_then(lm_eval):
    numbers = itertools.count()
    arguments = ["--tasks", TASK, "--limit", 90, "--metadata", "context=none"]
    server = ModelServer(lambda payload: "No." if next(numbers) < 10 else DOOMED["byte marks"][0])
    with server, pytest.raises(LongcodeError, match="45 of the last 50"):
        lm_eval(*arguments, *server.args())
    assert len(server.payloads) == 55


def test_repeated_output_is_counted_by_that_name_and_no_larger_budget_is_advised(lm_eval):
    with ModelServer(lambda payload: chat("The" + "!" * 300, "length")) as server:
        run = lm_eval(*short(10), *server.args())
    assert "In 10 of 10 samples the reply was repeated output" in run.printed
    assert "the budget cut off" not in run.printed and run.value(TASK, "coverage") == 1


def test_an_exhausted_output_limit_scores_0_and_a_lone_404_is_retried(lm_eval):
    samples = samples_of(["cu_sa"], 4, length="8k")
    faults = {1: refusal(OUTPUT_LIMIT), 2: refusal("Not Found", 404)}
    numbers = itertools.count()
    with ModelServer(lambda payload: faults.get(next(numbers)) or oracle(samples)(payload)) as server:
        run = lm_eval(*short(4), *server.args())
    assert (run.value(TASK, "score"), run.value(TASK, "coverage")) == (0.75, 1)
    assert sum(doc["cut_off"] for doc in run.docs.values()) == 1


def test_a_cell_with_errors_is_marked_with_the_range_of_the_full_score(lm_eval):
    *easy, hard = samples_of(["cu_sa"], 3, length="8k")

    def answer(payload):
        return refusal("Oops.", 500) if first_prompt(payload) == hard.prompt else oracle(easy)(payload)

    with ModelServer(answer) as server:
        run = lm_eval(*short(3), *server.args("max_retries=1"))
    assert run.printed.count("1.000† (0.667 to 1.000)") == 2 and "Errors left samples out" in run.printed
    assert "hash 20b1123a5c04c92a" in run.printed and "m scores 100.0%" in run.printed
    assert "coverage is 66.7% (1 sample at 8k ended in an error)" in run.printed


def test_a_huge_reply_is_not_parsed(lm_eval):
    (sample,) = samples_of(["cu_sa"], 1, length="8k")
    with ModelServer(lambda payload: sample.reference + "\nSo it is." * 300_000) as server:
        run = lm_eval(*short(1), *server.args())
    assert run.value(TASK, "unparsed") == 1 and "characters, and is unparsed" in run.printed


class Llama(ModelServer):
    def respond(self, method, path, headers, body):
        if path == "/v1/models":
            return Response({"data": [{"id": "m", "meta": {"n_ctx": 65536, "n_ctx_train": 8192}}]})
        return super().respond(method, path, headers, body)


def test_a_server_that_is_run_past_its_trained_window_is_warned_of(lm_eval):
    with Llama(oracle(samples_of(["cu_sa"], 2))) as server:
        run = lm_eval("--tasks", TASK, "--limit", 2, *server.args())
    assert [doc["past_trained_window"] for doc in run.docs.values()] == [False, True]
    assert run.facts(TASK)["trained_window"] == 8192 and "trained window of 8,192 tokens" in run.printed
