"""Each response in data/server_responses.jsonl, through the real command."""

import json
import threading

import pytest

from lm_eval_longcode.backends.api import dispatch, transport
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.runner import scheduling as runner
from tests.support import STORED
from tests.support.http import Response
from tests.support.model_server import ModelServer, chat, first_prompt, oracle, samples_of

CASES = [json.loads(line) for line in (STORED / "server_responses.jsonl").read_text().splitlines()]
TASK, AGENT = "longcodeu_dra_t1", "graphcode_upstream_1hop"
SHORT = ["--metadata", '{"lengths": "8k"}']
NATIVE = ["--tasks", AGENT, "--limit", 1, "--metadata", '{"tool_protocol": "native"}']


def case(start):
    (found,) = (case for case in CASES if case["case"].startswith(start))
    return Response(found["body"], found["status"])


def statuses(run):
    return [doc["status"] for doc in run.docs.values()]


def asked(server, sample):
    return sum(first_prompt(payload) == sample.prompt for payload in server.payloads)


def test_overlapping_requests_that_overflow_a_shared_cache_go_again_alone(lm_eval):
    samples = samples_of(["dra_t1"], 3, length="8k")
    right, overlap = oracle(samples), threading.Barrier(2, timeout=60)

    def answer(payload):
        if len(server.payloads) <= 2 and overlap.wait() >= 0:
            return case("llama.cpp")
        return right(payload)

    with ModelServer(answer) as server:
        run = lm_eval("--tasks", TASK, "--limit", 3, *SHORT, *server.args("num_concurrent=2,max_retries=1"))
    assert run.value(TASK, "score") == run.value(TASK, "coverage") == 1 and "`num_concurrent` from 2" in run.printed


def test_a_shared_cache_that_stays_full_is_an_uncached_error_and_ends_no_episode_early(lm_eval, tmp_path):
    with ModelServer(lambda p: case("native call") if len(p["messages"]) == 1 else case("llama.cpp")) as server:
        arguments = [*NATIVE, *server.args(), "--use_cache", tmp_path / "cache"]
        (doc,) = lm_eval(*arguments).docs.values()
        assert (doc["status"], doc["window_full"], len(server.payloads)) == ("error", False, 1 + 3)
        assert "num_concurrent" in doc["detail"]
        server.answer = lambda payload: samples_of(["upstream_1hop"], 1)[0].reference
        assert lm_eval(*arguments).value(AGENT, "f1") == 1 and len(server.payloads) == 5


@pytest.mark.parametrize(
    ("start", "status"),
    [("TGI", "too_long"), ("OpenRouter", "too_long"), ("a refusal in unknown", "error"), ("OpenAI, one", "error")],
)
def test_long_prompts_are_refused_once_and_the_short_ones_are_scored(lm_eval, monkeypatch, start, status):
    monkeypatch.setattr(runner, "FAILED_CONTEXTS", 2)
    short, *long = samples_of(["dra_t1"], 4)
    with ModelServer(lambda p: short.reference if first_prompt(p) == short.prompt else case(start)) as server:
        run = lm_eval("--tasks", TASK, "--limit", 4, *server.args())
    assert statuses(run) == ["ok", status, status, status] and run.value(TASK, "score") == 1
    assert [asked(server, sample) for sample in (short, *long)] == [1] * 4 and "`lengths`" in run.printed


def test_a_rate_limit_is_waited_out_without_using_up_tries_but_not_for_ever(lm_eval, monkeypatch):
    monkeypatch.setattr(transport, "RATE_LIMIT_WAITS", 40)
    short, *long = samples_of(["dra_t1"], 3)

    def answer(payload):
        if first_prompt(payload) == short.prompt and asked(server, short) > 5:
            return short.reference
        return case("a rate limit")._replace(status=[413, 429][len(server.payloads) % 2])

    with ModelServer(answer) as server:
        run = lm_eval("--tasks", TASK, "--limit", 3, *server.args("max_retries=1"))
    assert statuses(run) == ["ok", "error", "error"] and "for the rate limit" in run.docs[long[0].entry.id]["detail"]


def test_refused_fields_are_dropped_or_renamed_once_and_recorded_after_a_resume_too(lm_eval, tmp_path):
    right = oracle(samples_of(["dra_t1"], 3, length="8k"))
    refusals = {"temperature": case("Anthropic, temperature"), "seed": case("Gemini")}
    refusals["max_tokens"] = Response({"error": {"message": "Unsupported parameter: 'max_tokens'."}}, 400)
    with ModelServer(lambda p: next((refusals[key] for key in refusals if key in p), None) or right(p)) as server:
        arguments = ["--tasks", TASK, "--limit", 3, *SHORT, *server.args(), "--use_cache", tmp_path / "cache"]
        first, resumed = lm_eval(*arguments), lm_eval(*arguments)
        assert len(server.payloads) == 3 + 3 and server.payloads[-1]["max_completion_tokens"] == 2048
        lm_eval(*arguments, "--seed", 7)  # Without a temperature the replies were sampled.
        assert len(server.payloads) == 12
        with pytest.raises(LongcodeError, match=r"refuses your setting `temperature`.*temperature=None"):
            lm_eval(*arguments, "--gen_kwargs", "temperature=0.7")
    assert "refuses `temperature`" in first.printed and "refuses `seed`" in first.printed
    for run in (first, resumed):
        facts = run.facts(TASK)
        assert facts["refused_fields"] == {"temperature": None, "seed": None, "max_tokens": "max_completion_tokens"}
        assert (facts["temperature"], facts["sampled"], facts["sent"], run.value(TASK, "score")) == (None, True, {}, 1)


def test_spent_credit_stops_the_run_and_the_reply_in_flight_is_saved(lm_eval, tmp_path, monkeypatch):
    slow, refused = samples = samples_of(["dra_t1"], 2)
    right, in_flight, stopping = oracle(samples), threading.Event(), threading.Event()

    def answer(payload):
        if first_prompt(payload) == refused.prompt:
            return in_flight.wait(60) and case("Anthropic, credit")
        in_flight.set()
        return stopping.wait(60) and slow.reference

    awaiting = dispatch._await_replies
    monkeypatch.setattr(dispatch, "_await_replies", lambda *args: stopping.set() or awaiting(*args))
    with ModelServer(answer) as server:
        arguments = ["--tasks", TASK, "--limit", 2, *server.args("num_concurrent=2"), "--use_cache", tmp_path / "c"]
        with pytest.raises(LongcodeError, match="credit or quota is spent"):
            lm_eval(*arguments)
        server.answer = right
        assert lm_eval(*arguments).value(TASK, "coverage") == 1
    assert (asked(server, slow), asked(server, refused)) == (1, 2)


def test_the_providers_failures_are_errors_and_the_models_are_scored(lm_eval, tmp_path):
    starts = ["a content filter", "DeepSeek, out", "an empty reply", "a reply cut off", "reasoning and no answer"]
    samples = samples_of(["dra_t1"], 5, length="8k")
    replies = {sample.prompt: case(start) for sample, start in zip(samples, starts, strict=True)}
    with ModelServer(lambda payload: replies[first_prompt(payload)]) as server:
        arguments = ["--tasks", TASK, "--limit", 5, *SHORT, *server.args(), "--use_cache", tmp_path / "cache"]
        run = lm_eval(*arguments)
        assert [asked(server, sample) for sample in samples] == [1, 3, 3, 1, 1]
        assert lm_eval(*arguments).docs == run.docs
        assert [asked(server, sample) for sample in samples] == [2, 6, 6, 1, 1]
    filtered, _, _, cut_off, reasoned = run.docs.values()
    assert statuses(run)[:3] == ["error"] * 3 and run.value(TASK, "coverage") == 0.4 and filtered["filtered"]
    assert (cut_off["finish_reason"], cut_off["cut_off"], cut_off["scores"]["score"]) == ("length", 1, 0)
    assert (reasoned["status"], reasoned["reasoning"]) == ("unparsed", "Function_names = [load, save]")
    for words in ("the provider's content filter", "the budget cut off", "only reasoning came"):
        assert f"In 1 of 5 samples {words}" in run.printed


def test_a_malformed_call_costs_a_turn_and_native_turns_replay_what_the_provider_wants(lm_eval):
    (sample,) = samples_of(["upstream_1hop"], 1)
    signature = {"google": {"thought_signature": "c2ln"}}
    call = {"id": "c2", "function": {"name": "list_directory", "arguments": "{}"}, "extra_content": signature}
    turns = iter([case("Groq"), case("native call"), chat(None, "tool_calls", tool_calls=[call]), sample.reference])
    with ModelServer(lambda payload: next(turns)) as server:
        run = lm_eval(*NATIVE, *server.args())
    assert (run.value(AGENT, "f1"), run.value(AGENT, "turns")) == (1, 4) and "No tool ran" not in run.printed
    _, reasoned, signed = (message for message in server.payloads[-1]["messages"] if message["role"] == "assistant")
    assert reasoned["reasoning_content"] == "Look at the root."
    assert signed["tool_calls"][0]["extra_content"] == signature


def test_a_count_that_leaves_out_a_context_which_was_just_read_is_no_cut(lm_eval):
    (sample,) = samples_of(["dra_t1"], 1)
    whole = chat("Function_names = [load]", usage={"prompt_tokens": sample.entry.prompt_tokens})
    with ModelServer(lambda payload: whole if len(server.payloads) == 1 else case("usage that leaves out")) as server:
        run = lm_eval("--tasks", f"{TASK},longcodeu_dra_t2", "--limit", 1, *server.args())
    assert run.value(TASK, "coverage") == run.value("longcodeu_dra_t2", "coverage") == 1


def test_a_ceiling_rejects_every_prompt_after_a_resume_too_until_the_window_grows(lm_eval, tmp_path):
    samples = samples_of(["dra_t1"], 4, length="8k")
    with ModelServer(lambda payload: case("a server that cuts")) as server:
        arguments = ["--tasks", TASK, *SHORT, "--use_cache", tmp_path / "cache"]
        for limit in (3, 3, 4):
            with pytest.raises(LongcodeError, match=f"None of the {limit} .*too_long.* to 4096.*is cutting prompts"):
                lm_eval(*arguments, "--limit", limit, *server.args())
        assert len(server.payloads) == 4
        server.answer = oracle(samples)
        assert lm_eval(*arguments, "--limit", 4, *server.args("max_length=8192")).value(TASK, "coverage") == 1


def test_a_draft_inside_reasoning_that_the_template_opened_earns_nothing(lm_eval):
    finished, drafted = samples_of(["dra_t1"], 2)
    draft = case("the chat template opened").body["choices"][0]["message"]["content"]
    replies = {
        finished.prompt: f"Hm.\n</think>\n\n{finished.reference}",
        drafted.prompt: chat(draft.replace("Function_names = [load, save]", drafted.reference), "length"),
    }
    with ModelServer(lambda payload: replies[first_prompt(payload)]) as server:
        run = lm_eval("--tasks", TASK, "--limit", 2, *server.args())
    assert [doc["scores"]["score"] for doc in run.docs.values()] == [1, 0] and "think_end_token=</think>" in run.printed
