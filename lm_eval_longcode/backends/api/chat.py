"""The adapters for chat APIs: those in OpenAI's style, and Anthropic's messages."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends.api.server import BREAKPOINTS, ApiBackend, ApiPrompt
from lm_eval_longcode.backends.api.transport import NEEDS_RESPONSES_API
from lm_eval_longcode.backends.prompts import Prompter
from lm_eval_longcode.core.exchange import Request
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness import compat
from lm_eval_longcode.harness.hooks import given_enable_thinking
from lm_eval_longcode.results.settings import BackendFacts
from lm_eval_longcode.runner import prompt_cache


class ChatBackend(ApiBackend):
    has_tools = True
    is_anthropic_api = is_litellm = False
    prompter = Prompter()

    def __init__(self, lm: Any) -> None:
        super().__init__(lm)
        self.url = lm.base_url or ""
        self._styles_used: set[prompt_cache.Style | None] = set()

    def check(self, setup: Setup) -> None:
        if setup.options.chat_template == "off":
            raise LongcodeError("A chat API always applies its template. For chat_template=off, use local-completions.")
        super().check(setup)
        is_direct = self.is_azure or compat.is_openai_chat(self.lm) or prompt_cache.is_openai_host(self.url)
        reasons = prompt_cache.is_new_gpt(str(self.lm.model)) and setup.decoding.get("reasoning_effort") != "none"
        if setup.needs_native_tools and reasons and is_direct and not self.is_litellm and "/" not in self.lm.model:
            raise LongcodeError(NEEDS_RESPONSES_API)
        if self._forced_temperature() and not {"temperature", "do_sample"} & set(setup.decoding):
            self.warn(
                f"The harness forces temperature {self._forced_temperature()} for the model name {self.lm.model!r}, so "
                "decoding is not greedy. If the model takes a temperature, add --gen_kwargs temperature=0."
            )

    def _forced_temperature(self) -> float:
        return float(self.sent_settings({}, {}).get("temperature", 0))

    def keyed_decoding(self, decoding: Mapping[str, Any]) -> Mapping[str, Any]:
        keyed = dict(super().keyed_decoding(decoding))
        # Older versions sent the forced temperature whatever the user gave, and ignored `enable_thinking`.
        forced = self._forced_temperature()
        if forced and self.sent_settings(decoding, {}).get("temperature") != forced:
            keyed["overrides_forced_temperature"] = True
        return self._with_thinking(keyed)

    def _with_thinking(self, decoding: Mapping[str, Any]) -> Mapping[str, Any]:
        """Pass on the `enable_thinking` of --model_args, in the field that vLLM, SGLang and llama.cpp read."""
        thinking, given = given_enable_thinking(self.lm), decoding.get("chat_template_kwargs", {})
        if thinking is None or not isinstance(given, Mapping):
            return decoding
        return {**decoding, "chat_template_kwargs": {"enable_thinking": thinking, **given}}

    def _payload(self, prompt: Any, request: Request, refused: Mapping[str, str | None]) -> dict[str, Any]:
        payload = super()._payload(prompt, request, refused)
        if "chat_template_kwargs" in refused or request.decoding.get("chat_template_kwargs", {}) is None:
            return payload
        return dict(self._with_thinking(payload))

    def _prompt(self, request: Request, stopped: threading.Event) -> ApiPrompt:
        return ApiPrompt(request.messages)

    def cache_style(self, option: str) -> prompt_cache.Style | None:
        kind = {"is_anthropic_api": self.is_anthropic_api, "is_litellm": self.is_litellm, "is_azure": self.is_azure}
        return prompt_cache.style_for(option, str(self.lm.model), self.url, **kind)

    def _with_breakpoints(self, payload: dict[str, Any], request: Request, is_shared: bool) -> dict[str, Any]:
        style = self.cache_style(request.options.prompt_cache)
        self._styles_used.add(style)
        marked = prompt_cache.add_breakpoints(payload, style, request, is_shared) if style else payload
        return payload if marked == payload else marked

    def facts(self, setup: Setup, refused: Mapping[str, str | None]) -> BackendFacts:
        facts = super().facts(setup, refused)
        template_kwargs = facts["sent"].get("chat_template_kwargs")
        facts["enable_thinking"] = template_kwargs.get("enable_thinking") if isinstance(template_kwargs, dict) else None
        facts["prompt_cache_marks"] = None if BREAKPOINTS in refused else self.cache_style(setup.options.prompt_cache)
        return facts

    def cache_advice(self) -> str:
        if BREAKPOINTS in self._refused:
            return "The server refused the breakpoints that its cache may need."
        if self._styles_used <= {None} and self._reports_cache:
            return (
                "The server's cache may be too small for the contexts in flight. Lower num_concurrent, or enlarge it."
            )
        if self._styles_used <= {None}:
            return (
                "If the provider needs cache breakpoints, set the option prompt_cache=on. Or the "
                "server does not report its cache (`vllm serve` needs --enable-prompt-tokens-details)."
            )
        return (
            "The provider's cache may expire between a context's requests (raise num_concurrent, or for Claude set "
            "prompt_cache_ttl=1h), or a gateway may drop the breakpoints or spread the requests over several "
            "providers."
        )


class AnthropicBackend(ChatBackend):
    has_tools = False  # The harness turns every message into one block of text.
    is_anthropic_api = True
    stream_fields: Mapping[str, Any] = {"stream": True}
