"""Adapters that give each of the harness's backends one shape: requests in, replies or typed failures out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lm_eval_longcode.backends.api.chat import AnthropicBackend, ChatBackend
from lm_eval_longcode.backends.api.completions import CompletionsBackend
from lm_eval_longcode.backends.api.litellm import LiteLlmBackend
from lm_eval_longcode.backends.base import Backend, derives_from
from lm_eval_longcode.backends.engine import PlainBackend
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness import compat

_BACKENDS: dict[compat.Family, type[Backend]] = {
    "litellm": LiteLlmBackend,
    "anthropic": AnthropicBackend,
    "chat": ChatBackend,
    "completions": CompletionsBackend,
}


def open_backend(lm: Any, arguments: Mapping[str, Any] | None = None, seed: int | None = None) -> Backend:
    if derives_from(lm, "VLLM"):
        from lm_eval_longcode.backends.vllm import VllmBackend

        return VllmBackend(lm, arguments, seed)
    if derives_from(lm, "HFLM"):
        from lm_eval_longcode.backends.hf import HfBackend

        return HfBackend(lm, arguments, seed)
    family = compat.family_of(lm)
    if family == "plain":
        return PlainBackend(lm, arguments, seed)
    if family == "sglang-generate":
        raise LongcodeError(
            "The long-code tasks do not run on sglang-generate. The same server has an OpenAI-style API: use --model "
            "local-chat-completions with base_url=http://HOST:PORT/v1/chat/completions."
        )
    backend = _BACKENDS[family](lm)
    if seed is not None:
        backend.run_seed = seed
    return backend
