"""Adapters that give each of the harness's backends one shape: requests in, replies or typed failures out."""

from collections.abc import Mapping
from typing import Any

from lm_eval_longcode.backends.api import open_api
from lm_eval_longcode.backends.base import Backend, derives_from
from lm_eval_longcode.backends.engine import PlainBackend
from lm_eval_longcode.core.decoding import DEFAULT_SEED


def open_backend(lm: Any, arguments: Mapping[str, Any] | None = None, seed: int = DEFAULT_SEED) -> Backend:
    """`arguments` are the user's --model_args, if the harness built the model from them. `seed` is the run's."""
    arguments = arguments or {}
    if derives_from(lm, "VLLM"):
        from lm_eval_longcode.backends.vllm import VllmBackend

        return VllmBackend(lm, arguments, seed)
    if derives_from(lm, "HFLM"):
        from lm_eval_longcode.backends.hf import HfBackend

        return HfBackend(lm, arguments, seed)
    return open_api(lm, arguments, seed) or PlainBackend(lm, arguments, seed)
