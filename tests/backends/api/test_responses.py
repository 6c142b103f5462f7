"""The sorting of a server's responses, for each kind in other providers' words and in words that none uses."""

import json
import random

import pytest

from lm_eval_longcode.backends.api.responses import Response, Sent, classify
from tests.support import STORED

SENT = Sent(tokens=24_000, budget=2048, optional_fields=("max_tokens", "temperature", "seed", "stop"))


def sort(status, body, sent=SENT):
    return classify(Response(status, json.dumps(body)), sent)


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
        (400, error("Zu viele Tokens: 25,310 von 16,384.")),
        (413, "<html>Request Entity Too Large</html>"),
        (500, error("Upstream: maximum context length is 16384 tokens, and you requested 26000.")),
        (200, error("Prompt has too many tokens.", code="400")),
        (200, {"object": "error", "message": "The context length is 16384 tokens."}),
    ],
    "crowded": [
        (400, error("Context size has been exceeded.")),
        (500, error("failed to find a slot in the KV cache of 25000 tokens for a batch of 2048")),
        (500, error("Worker died while extending the context window.")),
        (400, error("The context window is temporarily full. Try again later.")),
    ],
    "retry": [
        (500, error("The hamsters are tired.")),
        (529, error("Overloaded", type="overloaded_error")),
        (400, error("The model is busy, try again later.")),
        (200, error("Provider returned error", code=502)),
        (200, error("Gremlins.")),
        (200, {"choices": [{"message": {"content": "Hal"}, "finish_reason": "stop", "error": {"code": 502}}]}),
        *((200, ended(reason)) for reason in ("error", "abort", "cancelled", "incomplete", "preempted", "OTHER")),
        *((200, body) for body in ({}, None, [], {"choices": []}, {"content": [], "stop_reason": None})),
    ],
    "wait": [
        (429, error("Slow down.")),
        (429, error("Rate limit reached on tokens per min (TPM): Limit 30000, Used 20000, Requested 26000.")),
        (429, [error("You exceeded your current quota, please check your plan and billing details.")]),
        (400, error("ThrottlingException: Too many tokens, please wait.")),
        (200, error("Upstream says no.", code=429)),
    ],
    "error": [
        (400, error("Computer says no.")),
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
        *((200, ended(reason)) for reason in ("RECITATION", "SAFETY", "guardrail_intervened", "content_filtered")),
    ],
    "no_credit": [(402, error("Pay.")), (429, error("No.", code="insufficient_quota")), (403, error("Out of credits"))],
    "wrong_key": [(401, error("Who?")), (400, [error("API key not valid.")])],
    "wrong_model": [(404, "<html>"), (400, error("Invalid model name passed in model=m."))],
}


@pytest.mark.parametrize("action", KINDS)
def test_each_kind_of_response_is_sorted(action):
    assert [(case, got) for case in KINDS[action] if (got := sort(*case).action) != action] == []


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (error("Unsupported value: 'temperature' does not support 0 with this model."), "temperature"),
        (error("Nope.", param="seed"), "seed"),
        (error("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."), "max_tokens"),
        (error("No such field as seed. These are allowed: temperature, stop."), "seed"),
        (error("Bad parameter: 'stop'"), "stop"),
        ({"detail": [{"type": "extra_forbidden", "loc": ["body", "seed"], "msg": "Not permitted"}]}, "seed"),
    ],
)
def test_a_field_that_is_refused_by_name_is_found_only_if_it_is_in_doubt(body, field):
    assert sort(400, body).field == field
    assert sort(400, body, SENT._replace(optional_fields=())).action == "error"


def test_the_models_own_endings_stay_in_the_score():
    for reason in ("length", "max_tokens", "MAX_TOKENS", "model_length", "token_limit", "max_output_tokens"):
        assert sort(200, ended(reason)).reply.finish_reason == "length"
    assert sort(200, ended("never heard of", completion_tokens=2048)).reply.finish_reason == "length"
    for reason in ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "COMPLETE", "repetition", None):
        assert sort(200, ended(reason)).reply.text == "Half an ans"
    assert sort(200, ended("stop", "")).action == "accept"
    assert sort(200, ended("MALFORMED_FUNCTION_CALL", None)).reply.malformed_call
    assert sort(500, error("Failed to parse tool call arguments as JSON")).reply.malformed_call


def test_a_refusal_without_numbers_is_no_evidence_once_a_much_longer_prompt_was_answered():
    body = error("The context window is exceeded.")
    assert sort(400, body).action == "too_long"
    assert sort(400, body, SENT._replace(longest_answered=120_000)).action == "crowded"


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


def test_no_damage_to_a_body_raises_or_gives_a_reply_that_is_not_text():
    rng = random.Random(0)
    lines = (STORED / "server_responses.jsonl").read_text().splitlines()
    junk = [None, 0, -1.5, True, "", "\ud83d", [], [[]], [1], {}, {"a": None}, "9" * 5000]

    def damage(value):
        if rng.random() < 0.12:
            return rng.choice(junk)
        if isinstance(value, dict):
            return {key: damage(item) for key, item in value.items() if rng.random() > 0.05}
        return [damage(item) for item in value] if isinstance(value, list) else value

    actions = set()
    for _ in range(4000):
        case = json.loads(rng.choice(lines))
        verdict = sort(rng.choice([case["status"], 200, 400, 500]), damage(case["body"]))
        actions.add(verdict.action)
        assert isinstance(verdict.reply.text.encode() + verdict.reply.reasoning.encode(), bytes)
    assert {"accept", "retry", "error", "too_long"} <= actions
