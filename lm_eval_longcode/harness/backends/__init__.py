"""Adapters that give each of the harness's backends one shape: requests in, replies or typed failures out."""

from __future__ import annotations

from typing import Any

from lm_eval_longcode.harness.backends.base import Backend
from lm_eval_longcode.harness.backends.engines import HfBackend, PlainBackend, VllmBackend
from lm_eval_longcode.harness.backends.servers import ChatBackend, CompletionsBackend


def open_backend(lm: Any) -> Backend:
    # By name: importing the classes would import torch and vLLM.
    kinds = [cls.__name__ for cls in type(lm).__mro__]
    if "VLLM" in kinds:
        return VllmBackend(lm)
    if "HFLM" in kinds:
        return HfBackend(lm)
    if "LocalCompletionsAPI" in kinds and type(lm).model_call.__qualname__ == "TemplateAPI.model_call":
        if "LocalChatCompletion" in kinds or "AnthropicChat" in kinds:
            return ChatBackend(lm, has_tools="AnthropicChat" not in kinds)
        return CompletionsBackend(lm)
    return PlainBackend(lm)
