"""The sorting of a server's responses, for each kind in other providers' words and in words that none uses."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lm_eval_longcode.backends.api.responses import read_stored, sort_response
from tests.backends.api.support import CASES, question


def sort(status, body):
    return sort_response(status, body, 2048)


def error(message, **more):
    return {"error": {"message": message, **more}}


def ended(finish, content="Half an ans", **usage):
    return {"choices": [{"message": {"content": content}, "finish_reason": finish}], "usage": usage}


ECHO = {"detail": [{"loc": ["body", "messages"], "msg": "Bad role", "input": "# the context length, a rate limit"}]}
KINDS = {
    "too_long": [
        (400, error("This model's maximum context length is 8192 tokens. However, you sent 25000 tokens.")),
        (400, error("Your input exceeds the context window of this model. Please adjust it and try again.")),
        (400, error("The decoder prompt (length 12000) is longer than the maximum model length of 8192.")),
        (400, error("the request exceeds the available context size", type="exceed_context_size_error")),
        (400, error("prompt is too long: 210000 tokens > 200000 maximum")),
        (400, error("input length and `max_tokens` exceed context limit: 199000 + 2048 > 200000")),
        (400, error("'max_tokens' is too large: 2048. The maximum context length is 8192, with 7000 input tokens.")),
        (400, [error("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).")]),
        (400, error("Nope.", code="context_length_exceeded")),
        (400, error("The input (9000 tokens) is longer than the model's context length (8192 tokens).")),
        (400, error("Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens).")),
        (400, error("Prompt contains 40000 tokens, too large for model with 32768 maximum context length")),
        (422, {"error": "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 16384."}),
        (413, "<html>Request Entity Too Large</html>"),
        (500, error("Upstream: maximum context length is 16384 tokens, and you requested 26000.")),
        (200, error("The prompt is too long.", code="400")),
        (200, {"object": "error", "message": "The context length is 16384 tokens."}),
    ],
    "crowded": [
        (400, error("Context size has been exceeded.")),
        (500, error("failed to find a slot in the KV cache of 25000 tokens for a batch of 2048")),
    ],
    "unfinished": [
        (200, {"choices": [{"message": {"content": "Hal"}, "finish_reason": "stop", "error": {"code": 502}}]}),
        *((200, ended(reason)) for reason in ("error", "abort", "cancelled", "incomplete", "preempted", "OTHER")),
        (200, {"content": [], "stop_reason": None}),
    ],
    "fault": [
        (500, error("Worker died while extending the context window.")),
        (400, error("The context window is temporarily full. Try again later.")),
        (500, error("The hamsters are tired.")),
        (529, error("Overloaded", type="overloaded_error")),
        (400, error("The model is busy, try again later.")),
        (200, error("Provider returned error", code=502)),
        (200, error("Gremlins.")),
        *((200, body) for body in ({}, None, [], {"choices": []}, "<html>")),
    ],
    "rate_limit": [
        (429, error("Slow down.")),
        (429, error("Rate limit reached on tokens per min (TPM): Limit 30000, Used 20000, Requested 26000.")),
        (429, [error("You exceeded your current quota, please check your plan and billing details.")]),
        (400, error("ThrottlingException: Too many tokens, please wait.")),
        (200, error("Upstream says no.", code=429)),
    ],
    "error": [
        (400, error("Computer says no.")),
        (400, error("Daily token quota exceeded: used 98000 of 100000 tokens")),
        (400, error("The thinking budget 32768 is invalid. Please choose a token value between 1024 and 24576.")),
        (400, error("Zu viele Tokens: 25,310 von 16,384.")),
        (403, "<html>Blocked by the firewall</html>"),
        (413, error("Too large on tokens per minute: Limit 6000, Requested 26,048", code="rate_limit_exceeded")),
        (400, error("`max_tokens` must be at most `1024`, which is less than the `context_window` of this model")),
        (422, error("Input validation error: `max_new_tokens` must be <= 1024. Given: 2048")),
        (400, error("messages.1.tool_calls.0.id: string too long, the maximum length is 40")),
        (400, error("We had to stop this request.")),
        (422, ECHO),
    ],
    "filtered": [
        (400, error("The prompt triggered a policy.", code="content_filter")),
        (200, {"content": [], "stop_reason": "refusal"}),
        (200, {"choices": [{"message": {"content": None, "refusal": "I cannot."}, "finish_reason": "stop"}]}),
        *((200, ended(reason)) for reason in ("RECITATION", "SAFETY", "guardrail_intervened", "content_filtered")),
    ],
    "no_credit": [(402, error("Pay.")), (429, error("No.", code="insufficient_quota")), (403, error("Out of credits"))],
    "wrong_key": [(401, error("Who?")), (400, [error("API key not valid.")])],
    "wrong_model": [(404, "<html>"), (400, error("Invalid model name passed in model=m."))],
}


@pytest.mark.parametrize("action", KINDS)
def test_each_kind_of_response_is_sorted(action):
    assert [(case, got) for case in KINDS[action] if (got := sort(*case).kind) != action] == []


def test_the_models_own_endings_stay_in_the_score():
    for reason in ("length", "max_tokens", "MAX_TOKENS", "model_length", "token_limit", "max_output_tokens"):
        assert sort(200, ended(reason)).reply.finish_reason == "length"
    assert sort(200, ended("never heard of", completion_tokens=2048)).reply.finish_reason == "length"
    for reason in ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "COMPLETE", "success", "repetition", None):
        assert sort(200, ended(reason)).reply.text == "Half an ans"
    assert sort(200, ended("stop", "")).kind == "reply"
    assert sort(200, ended("MALFORMED_FUNCTION_CALL", None)).reply.malformed_call
    assert sort(500, error("Failed to parse tool call arguments as JSON")).reply.malformed_call


@pytest.mark.parametrize("count", [2048, 2048.0, "2048"])
@pytest.mark.parametrize("finish", [None, "stop", "length"])
def test_an_empty_reply_that_used_up_its_budget_is_scored(count, finish):
    reply = sort(200, ended(finish, None, completion_tokens=count)).reply
    assert (reply.failure, reply.finish_reason, reply.usage["completion_tokens"]) == (None, "length", 2048)


def test_a_filtered_reply_keeps_the_usage_that_was_billed():
    reply = sort(200, ended("content_filter", None, prompt_tokens=100_000)).reply
    assert reply.filtered and reply.usage["prompt_tokens"] == 100_000


def test_a_detail_holds_no_key():
    words = "Bad header Authorization: Bearer abc.def-123, key sk-proj-12345678abc, at /v1?api_key=hush and plainsecret"
    detail = sort_response(400, error(words), 1, ["plainsecret"]).reply.detail
    assert "Bad header" in detail and not any(key in detail for key in ("abc", "hush", "plainsecret"))


@pytest.mark.parametrize(
    ("count", "window", "expected"),
    [
        (6144, 32768, (None, "usage")),  # with its budget, a power of two
        (6144, None, (None, "usage")),
        (6144, 8192, (None, "usage")),
        (6145, 8192, ("too_long", "usage")),
        (2050, None, ("too_long", "usage")),
        (200, None, (None, "none")),  # It leaves out a cached context.
        (0, None, (None, "none")),
        (0, 8192, ("too_long", "none")),
    ],
)
def test_a_stored_reply_is_judged_by_its_own_counts(count, window, expected):
    reply = read_stored(200, ended("stop", prompt_tokens=count), question(7000, budget=2048), window)
    assert (reply.failure, reply.truncation_check) == expected and reply.text


def test_usage_counts_the_whole_prompt_in_each_providers_form():
    forms = [
        {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 700, "cache_write_tokens": 200}},
        {"input_tokens": 100, "cache_read_input_tokens": 700, "cache_creation_input_tokens": 200},
        {"prompt_tokens": 100, "cache_read_input_tokens": 700, "cache_creation_input_tokens": 200},
    ]
    expected = {"prompt_tokens": 1000, "cached_tokens": 700, "cache_write_tokens": 200, "completion_tokens": 0}
    assert [sort(200, ended("stop", **usage)).reply.usage for usage in forms] == [
        expected | {"reasoning_tokens": 0}
    ] * 3


JUNK = st.sampled_from([None, 0, -1.5, float("nan"), True, "", "\ud83d", [], [[]], [1], {}, {"a": None}, "9" * 5000])


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from(CASES), st.sampled_from([None, 200, 400, 500]), st.data())
def test_no_damage_to_a_body_raises_or_gives_a_reply_that_is_not_text(case, status, data):
    def damage(value):
        if data.draw(st.integers(0, 7)) == 7:
            return data.draw(JUNK)
        if isinstance(value, dict):
            return {key: damage(item) for key, item in value.items()}
        return [damage(item) for item in value] if isinstance(value, list) else value

    reply = sort(status or case["status"], damage(case["body"])).reply
    assert (reply.text + reply.reasoning + reply.detail + "!").encode() and bool(reply.failure) == bool(reply.detail)
