"""The adapters for model servers."""

import copy
from collections.abc import Mapping
from typing import Any

from lm_eval_longcode.backends.api.chat import AnthropicBackend, ChatBackend, LiteLlmBackend
from lm_eval_longcode.backends.api.completions import CompletionsBackend
from lm_eval_longcode.backends.base import Backend, derives_from
from lm_eval_longcode.errors import LongcodeError


def open_api(lm: Any, arguments: Mapping[str, Any], seed: int) -> Backend | None:
    """Return the adapter for one of the harness's API models. None for any other, or one that sends in its own way."""
    if derives_from(lm, "SGLANGGENERATEAPI"):
        raise LongcodeError(
            "The long-code tasks do not run on sglang-generate. The same server has an OpenAI-style API: use --model "
            "local-chat-completions with base_url=http://HOST:PORT/v1/chat/completions."
        )
    if derives_from(lm, "LiteLLMChatCompletion"):
        return LiteLlmBackend(lm, arguments, seed)
    if not derives_from(lm, "LocalCompletionsAPI") or type(lm).model_call.__module__ != "lm_eval.models.api_models":
        return None
    if derives_from(lm, "AzureOpenaiChatCompletionsLM"):  # It discards arguments such as `num_concurrent`.
        from lm_eval.models.openai_completions import OpenAIChatCompletion

        lm = copy.copy(lm)
        OpenAIChatCompletion.__init__(lm, **{**arguments, "model": lm.model, "base_url": lm.base_url})
    if derives_from(lm, "AnthropicChat"):
        return AnthropicBackend(lm, arguments, seed)
    return (ChatBackend if derives_from(lm, "LocalChatCompletion") else CompletionsBackend)(lm, arguments, seed)
