"""What is sent: greedy settings, fields that a server refuses, and what we take from the harness's classes."""

import inspect

import pytest
from lm_eval.api.registry import get_model
from lm_eval.models.api_models import TemplateAPI

from lm_eval_longcode.backends.api import open_api
from lm_eval_longcode.backends.api.chat import needs_responses_api, refuses_temperature
from lm_eval_longcode.backends.api.server import HARNESS_MAX_LENGTH, HARNESS_TIMEOUT
from lm_eval_longcode.errors import LongcodeError
from tests.backends.api.support import ask, case, connect, question, statuses
from tests.support.http import Response
from tests.support.model_server import ModelServer, chat, refusal

OPENAI = "openai-chat-completions"
TOOLS = [{"type": "function", "function": {"name": "read_file"}}]


def sent(request, *more, card=(), **named):
    with ModelServer(lambda payload: "Yes.", **dict(card)) as server:
        backend = connect(server, *more, **named)
        ask(backend, request)
    return server.payloads[0], backend.keyed_decoding(request.decoding)


@pytest.mark.parametrize(
    ("model", "decoding", "temperature", "keyed"),
    [
        ("gpt-4o", {}, 0, {}),
        ("qwen2.5-coder", {}, 0, {"overrides_forced_temperature": True}),  # Under {} stand sampled replies.
        ("qwen2.5-coder", {"temperature": 0}, 0, {"temperature": 0, "overrides_forced_temperature": True}),
        ("qwen2.5-coder", {"temperature": 1}, 1, {"temperature": 1}),
        ("gpt-5", {}, None, {}),
        ("o3-mini", {}, None, {}),
        ("gpt-6-sol", {}, None, {}),
        ("gpt-5.4", {}, 0, {"overrides_forced_temperature": True}),
    ],
)
def test_openais_class_is_greedy_wherever_the_model_allows_it(model, decoding, temperature, keyed):
    payload, key = sent(question(decoding=decoding), backend=OPENAI, model=model)
    assert (payload.get("temperature"), key) == (temperature, keyed)


@pytest.mark.parametrize(
    ("owner", "decoding", "penalty"),
    [
        ("vllm", {}, 1.0),
        ("sglang", {}, 1.0),
        ("vllm", {"repetition_penalty": 1.2}, 1.2),
        ("vllm", {"repetition_penalty": None}, None),
        ("vllm", {"temperature": 0.6}, None),
        ("openai", {}, None),
    ],
)
def test_an_engine_applies_no_penalty_of_the_models_own_to_a_greedy_request(owner, decoding, penalty):
    payload, key = sent(question(decoding=decoding), card={"owned_by": owner})
    assert (payload.get("repetition_penalty"), key) == (penalty, decoding)


def test_the_limits_of_openais_models():
    cases = {
        ("gpt-4.1", None, True): (False, False),
        ("gpt-5-chat-latest", None, False): (False, False),
        ("gpt-5-mini", "minimal", True): (True, False),
        ("gpt-5.2", None, False): (False, False),
        ("gpt-5.2", "high", False): (True, False),
        ("gpt-5.5", None, True): (True, False),
        ("gpt-5.6-sol", None, True): (True, True),
        ("gpt-5.6-sol", "none", True): (False, False),
        ("gpt-5.5-pro", None, False): (True, True),
        ("gpt-5.1-codex-max", None, False): (False, True),
        ("o3-pro", None, False): (True, True),
        ("gpt-35-turbo", None, False): (False, False),
        ("openai/gpt-oss-120b", None, True): (False, False),
        ("olmo-3-pro", None, True): (False, False),
    }
    for (model, effort, has_tools), limits in cases.items():
        decoding = {"reasoning_effort": effort}
        assert (refuses_temperature(model, decoding), needs_responses_api(model, decoding, has_tools)) == limits


@pytest.mark.parametrize(
    ("model", "is_last", "offer"),
    [("m", False, (TOOLS, None)), ("m", True, (None, None)), ("anthropic/claude-x", True, (TOOLS, "none"))],
)
def test_the_last_turn_offers_no_tool(model, is_last, offer):
    payload, _ = sent(question(tools=TOOLS, must_answer=is_last), model=model)
    assert (payload.get("tools"), payload.get("tool_choice")) == offer


@pytest.mark.parametrize(
    ("field", "response", "instead"),
    [
        ("temperature", case("Anthropic, temperature"), None),
        ("seed", case("Gemini"), None),
        ("seed", Response({"error": {"message": "Nope.", "param": "seed"}}, 400), None),
        ("seed", refusal("No such field as seed. These are allowed: temperature, stop."), None),
        ("seed", Response({"detail": [{"type": "extra_forbidden", "loc": ["body", "seed"]}]}, 422), None),
        ("max_tokens", refusal("Unsupported parameter: 'max_tokens'."), "max_completion_tokens"),
        ("tool_choice", refusal("tool_choice must be auto"), None),
    ],
)
def test_a_field_that_is_refused_by_name_is_left_out_or_renamed_from_then_on(field, response, instead):
    request = question(tools=TOOLS, must_answer=True)
    with ModelServer(lambda payload: response if field in payload else "Yes.") as server:
        replies = ask(connect(server, model="gpt-4o"), request, request)
    assert [reply.refused for reply in replies] == [{field: instead}] * 2 and len(server.payloads) == 3
    assert server.payloads[-1][instead or "max_tokens"] == request.max_tokens


def test_a_refused_setting_of_the_users_stops_the_run():
    with ModelServer(lambda payload: case("Anthropic, temperature")) as server:
        with pytest.raises(LongcodeError, match="temperature=None"):
            ask(connect(server), question(decoding={"temperature": 0.7}))
        assert len(server.payloads) == 1


def test_neither_an_accepted_field_nor_a_budget_that_is_too_large_is_taken_for_refused():
    answers = iter([refusal("`max_tokens` must be at most 64"), "Yes.", refusal("The seed of doubt.")])
    with ModelServer(lambda payload: next(answers)) as server:
        assert statuses(ask(connect(server), *[question()] * 3)) == ["error", "ok", "error"]


def test_what_a_provider_wants_back_with_a_call_is_kept():
    signature = {"google": {"thought_signature": "c2ln"}}
    call = {"id": "c2", "function": {"name": "list_directory", "arguments": "{}"}, "extra_content": signature}
    turns = iter([case("native call"), chat(None, "tool_calls", tool_calls=[call])])
    with ModelServer(lambda payload: next(turns)) as server:
        reasoned, signed = ask(connect(server), question(), question())
    assert reasoned.replay == {"reasoning_content": "Look at the root."}
    assert signed.tool_calls[0]["replay"] == {"extra_content": signature}


def test_the_harness_keeps_its_arguments_as_we_read_them():
    defaults = inspect.signature(TemplateAPI.__init__).parameters
    assert (defaults["max_length"].default, defaults["timeout"].default) == (HARNESS_MAX_LENGTH, HARNESS_TIMEOUT)
    with ModelServer(lambda payload: "Yes.") as server:
        backend = connect(server, "max_length=5000,num_concurrent=16,seed=7,eos_string=END,enable_thinking=False")
        ask(backend, question())
        assert (backend.window, backend.wave_size.episodes, connect(server).window) == (5000, 64, None)
    (payload,) = server.payloads
    assert (payload["seed"], payload["stop"], payload["chat_template_kwargs"]) == (
        7,
        ["END"],
        {"enable_thinking": False},
    )


@pytest.mark.parametrize("model", ["a-o1", "a-o2", "a-o3", "a-o4", "a-5", "a-6"])
def test_the_harness_forces_a_temperature_on_the_names_that_the_cache_key_expects(model):
    with ModelServer(lambda payload: "") as server:
        backend = connect(server, backend=OPENAI, model=model)
    forced = backend.lm._create_payload([], generate=True, gen_kwargs={})["temperature"]
    assert bool(forced) == ("overrides_forced_temperature" in backend.keyed_decoding({}))


def test_a_subclass_that_sends_in_its_own_way_is_not_ours():
    class Own(get_model("local-chat-completions")):
        def model_call(self, *arguments, **named):
            raise AssertionError

    assert open_api(Own(model="m", base_url="http://127.0.0.1:9"), {}, 1234) is None


def test_azures_class_gets_the_arguments_that_it_discards(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "key-of-the-test")
    arguments = {"model": "mine", "base_url": "http://127.0.0.1:9", "num_concurrent": 16}
    backend = open_api(get_model("azure-openai-chat-completions")(**arguments), arguments, 1234)
    assert backend.wave_size.episodes == 64
    assert backend.identity()["url"] == "http://127.0.0.1:9/openai/deployments/mine/chat/completions"
