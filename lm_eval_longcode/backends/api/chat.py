"""The adapters for chat APIs: those in OpenAI's style, Anthropic's messages, and `litellm`."""

import json
import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import httpx2

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends.api import prompt_cache, trials
from lm_eval_longcode.backends.api.responses import join_chunks
from lm_eval_longcode.backends.api.server import BREAKPOINTS, STREAM_FIELDS, ApiBackend, Call, Refused
from lm_eval_longcode.backends.api.transport import NEEDS_RESPONSES_API, Client, Response, public_url
from lm_eval_longcode.backends.base import derives_from
from lm_eval_longcode.backends.prompts import Prompter, template_arguments
from lm_eval_longcode.core.decoding import temperature_of
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.settings import BackendFacts

_OPENAI_MODEL = re.compile(r"((openai|azure)/(responses/)?)?(gpt-\d(?!\d)|o[134](-|$))")
_HOSTED_MODEL = re.compile(rf"{_OPENAI_MODEL.pattern}|(.*[/.])?(claude|gemini-)")
_RESPONSES_ONLY = re.compile(
    r"(gpt-\d|o\d).*-(pro|codex|deep-research|cyber|rosalind|law|healthcare)\b|codex-|computer-use|gpt-(daybreak|rosalind)"
)


def is_hosted(model: str) -> bool:
    """Tell whether only its maker serves a model of this name."""
    return bool(_HOSTED_MODEL.match(model.lower()))


def refuses_temperature(model: str, decoding: Mapping[str, Any]) -> bool:
    """Tell whether it is one of OpenAI's models, and reasons under these settings."""
    if not _OPENAI_MODEL.match(model.lower()):
        return False
    version, effort = prompt_cache.gpt_version(model) or (5, 0), decoding.get("reasoning_effort")
    if version == (5, 0):  # The o-series is as GPT-5 in this.
        return "-chat" not in model.lower()
    return version > (5, 0) and effort != "none" and (effort is not None or version >= (5, 5))


def needs_responses_api(model: str, decoding: Mapping[str, Any], has_tools: bool) -> bool:
    refuses_tools = prompt_cache.is_new_gpt(model) and refuses_temperature(model, decoding)
    return bool(_RESPONSES_ONLY.match(model.lower())) or (has_tools and refuses_tools)


class ChatBackend(ApiBackend):
    has_tools = True
    api: prompt_cache.Api = "openai"
    top_logprobs_fields = {"logprobs": True, "top_logprobs": 5}  # noqa: RUF012
    prompter = Prompter()

    def __init__(self, lm: Any, arguments: Mapping[str, Any], seed: int) -> None:
        super().__init__(lm, arguments, seed)
        self.url = lm.base_url or ""
        self.api = "azure" if derives_from(lm, "AzureOpenaiChatCompletionsLM") else self.api
        self.is_hosted = self.api == "azure" or is_hosted(str(lm.model))
        self._opens_reasoning: dict[str, bool] = {}  # by the settings of a task
        self._trying_reasoning = threading.Lock()

    def check(self, setup: Setup) -> None:
        if setup.options.chat_template == "off":
            raise LongcodeError("A chat API always applies its template. For chat_template=off, use local-completions.")
        super().check(setup)
        is_direct = derives_from(self.lm, "OpenAIChatCompletion") or prompt_cache.is_openai_host(self.url)
        is_direct &= self.api != "litellm" and "/" not in str(self.lm.model)
        if is_direct and needs_responses_api(str(self.lm.model), setup.decoding, setup.needs_native_tools):
            raise LongcodeError(NEEDS_RESPONSES_API)

    def _leaves_out_temperature(self, decoding: Mapping[str, Any]) -> bool:
        is_given = bool({"temperature", "do_sample"} & set(decoding))
        return not is_given and refuses_temperature(str(self.lm.model), decoding)

    def keyed_decoding(self, decoding: Mapping[str, Any]) -> Mapping[str, Any]:
        keyed = dict(super().keyed_decoding(decoding))
        # Under the plain key stand replies at the temperature of 1 that the harness forces for such names.
        is_forced = derives_from(self.lm, "OpenAIChatCompletion") and re.search("5|o[134]", self.lm.model)
        if is_forced and temperature_of(decoding) != 1 and not self._leaves_out_temperature(decoding):
            keyed["overrides_forced_temperature"] = True
        return self._with_thinking(keyed)

    def _with_thinking(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Pass on the `enable_thinking` of --model_args, in the field that vLLM, SGLang and llama.cpp read."""
        thinking = template_arguments(self.lm, self.arguments).get("enable_thinking")
        given = settings.get("chat_template_kwargs", {})
        if thinking is None or not isinstance(given, Mapping):
            return settings
        return settings | {"chat_template_kwargs": {"enable_thinking": thinking, **given}}

    def _completed(self, payload: dict[str, Any], request: Request) -> dict[str, Any]:
        if self._leaves_out_temperature(request.decoding):
            del payload["temperature"]
        # Under `tool_choice` vLLM and llama.cpp still show the model its tools. Providers want them with earlier calls.
        if request.tools and not request.must_answer:
            payload["tools"] = request.tools
        elif request.tools and (self.is_hosted or self.api == "litellm"):
            payload |= {"tools": request.tools, "tool_choice": "none"}
        return self._with_thinking(payload)

    def _prepare(self, request: Request, stopped: threading.Event) -> Call:
        return Call(request, request.messages, stopped)

    def body(self, request: Request, is_shared: bool) -> dict[str, Any]:
        """Return what a request is sent as in a batch."""
        call = Call(request, request.messages, threading.Event(), is_shared=is_shared)
        payload = self._with_breakpoints(self._payload(call.prompt, request, {}), call)
        return {field: value for field, value in payload.items() if field not in STREAM_FIELDS}

    def _answer(self, call: Call) -> Reply:
        """Where the server's template opens the reasoning, a reply that was cut off inside it looks like an answer."""
        reply = super()._answer(call)
        if reply.failure or self.is_hosted or self.think_end or not trials.may_be_draft(reply):
            return reply
        decoding = call.request.decoding
        with self._trying_reasoning:
            if repr(decoding) not in self._opens_reasoning:
                question = trials.easy_question(call.request)
                trial = self._try(Call(question, question.messages, call.stopped, trial_costs=call.trial_costs))
                self._opens_reasoning[repr(decoding)] = trials.closes_unopened_reasoning(trial.text)
        return trials.as_draft(reply) if self._opens_reasoning[repr(decoding)] else reply

    def cache_style(self, option: str) -> prompt_cache.Style | None:
        return prompt_cache.style_for(option, str(self.lm.model), self.url, self.api)

    def _with_breakpoints(self, payload: dict[str, Any], call: Call) -> dict[str, Any]:
        style = self.cache_style(call.request.options.prompt_cache)
        return prompt_cache.add_breakpoints(payload, style, call.request, call.is_shared) if style else payload

    def facts(self, setup: Setup, refused: Refused) -> BackendFacts:
        facts = super().facts(setup, refused)
        template_kwargs = facts["sent"].get("chat_template_kwargs")
        facts["enable_thinking"] = template_kwargs.get("enable_thinking") if isinstance(template_kwargs, dict) else None
        facts["prompt_cache_marks"] = None if BREAKPOINTS in refused else self.cache_style(setup.options.prompt_cache)
        return facts

    def cache_advice(self) -> str:
        if BREAKPOINTS in self._refused:
            return "The server refused the breakpoints that its cache may need."
        if self.is_hosted:
            return (
                "The provider's cache may expire between a context's requests (raise num_concurrent, or for Claude set "
                "prompt_cache_ttl=1h). A gateway may need the option prompt_cache=on, or spread the requests."
            )
        return f"If the provider needs cache breakpoints, set the option prompt_cache=on. {super().cache_advice()}"


class AnthropicBackend(ChatBackend):
    has_tools = False  # The harness turns every message into one block of text.
    api = "anthropic"
    stream_fields: Mapping[str, Any] = {"stream": True}


class _LiteLlmClient:
    """Gives what litellm returns or raises the shape of an HTTP response, so that it is sorted as any other."""

    def __init__(self, litellm: Any, url: str | None, timeout: float) -> None:
        self._litellm, self.url = litellm, public_url(url) if url else "litellm"
        self._settings = {"timeout": timeout, "max_retries": 0}
        self._address = {"api_base": url.removesuffix("/chat/completions")} if url else {}
        self.secrets = [key for name, key in os.environ.items() if name.endswith(("_KEY", "_TOKEN")) and len(key) > 7]

    def get(self, url: str) -> None:
        return None

    def post(self, payload: Mapping[str, Any], headers: Mapping[str, str]) -> Response:
        added = {"extra_headers": dict(headers)} if headers else {}
        try:
            made = self._litellm.completion(**{**self._settings, **self._address, **added, **payload})
            body = join_chunks(chunk.model_dump() for chunk in made) if payload.get("stream") else made.model_dump()
            return Response(200, json.loads(json.dumps(body, default=str)))  # The cache can hold only plain values.
        except Exception as error:  # litellm has a class for each status, and lets providers' own errors through.
            if "Connection error" in str(error):
                raise httpx2.ReadError(str(error)) from None
            status = getattr(error, "status_code", None)
            body = {"error": {"message": str(error), "code": getattr(error, "code", None)}}
            headers = httpx2.Headers(getattr(error, "litellm_response_headers", None))
            return Response(status if isinstance(status, int) else 500, body, headers)


class LiteLlmBackend(ChatBackend):
    api = "litellm"
    streams_by_default = False  # With most providers, litellm passes off a stream that broke as a finished reply.

    def _client(self, url: str) -> Client:
        return _LiteLlmClient(self.lm._litellm, url, self.timeout)

    def _generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        # The harness has litellm drop, unseen, each field that a provider lacks. We need to know what was sent.
        litellm = self.lm._litellm
        dropped_before, litellm.drop_params = litellm.drop_params, False
        try:
            yield from super()._generate(requests)
        finally:
            litellm.drop_params = dropped_before
