"""Keeps the KV cache of a `transformers` model from one prompt to the next."""

from __future__ import annotations

import inspect
from typing import Any

from lm_eval_longcode.core.tokens import common_length

MIN_SHARED_TOKENS = 256
# With a cache, attention needs a mask of new tokens by all tokens. That is too large if most of a long prompt is new.
MAX_MASK_CELLS = 2**26


class KvCache:
    """Holds the cache of the last prompt, and cuts it back to what the next one shares."""

    def __init__(self, model: Any) -> None:
        parameters = inspect.signature(model.forward).parameters
        self._argument = "cache" if "cache" in parameters and "past_key_values" not in parameters else "past_key_values"
        self._cache: Any = None
        self._ids: list[int] = []

    def clear(self) -> None:
        self._cache, self._ids = None, []

    def take(self, ids: list[int]) -> tuple[dict[str, Any], int]:
        """Return the arguments for `generate` that reuse the cache, and the tokens that they spare it."""
        cache, shared = self._cache, min(common_length(self._ids, ids), len(ids) - 1)
        self.clear()
        new = len(ids) - shared
        if shared < MIN_SHARED_TOKENS or (new > shared and new * len(ids) > MAX_MASK_CELLS):
            return {}, 0
        if excess := cache.get_seq_length() - shared:
            cache.crop(-excess)
        return {self._argument: cache}, shared

    def keep(self, output: Any) -> bool:
        """Keep the cache of what `generate` returned. Tell whether it is of a kind that can be cut back."""
        cache = output.get(self._argument)
        layers = getattr(cache, "layers", None)
        if not layers or any(type(layer).__name__ not in ("DynamicLayer", "GrowingLayer") for layer in layers):
            return False
        from lm_eval_longcode.harness.backends.growing_layer import GrowingLayer

        for number, layer in enumerate(layers):
            if layer.get_seq_length() and not isinstance(layer, GrowingLayer):
                layers[number] = GrowingLayer(layer)
        self._cache, self._ids = cache, output.sequences[0, : cache.get_seq_length()].tolist()
        return True


def obstacle_to_reuse(lm: Any, batch_size: float) -> str | None:
    """Return why this model's cache cannot be reused, where that is known before it runs."""
    from transformers import PreTrainedModel

    model = lm.model.get_base_model() if hasattr(lm.model, "get_base_model") else lm.model
    if lm.backend != "causal" or not isinstance(model, PreTrainedModel):
        return "it is not a causal `transformers` model"
    if getattr(getattr(lm.model, "active_peft_config", None), "is_prompt_learning", False):
        return "its adapter adds tokens to the prompt"
    if batch_size > 1:
        return "--batch_size is above 1"
    config = model.config.get_text_config()
    rope = str(getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None))
    if "dynamic" in rope or "longrope" in rope:
        return "its position encoding changes with the prompt's length"
    if "mrope" in rope:
        return "it keeps its positions outside the cache"
    return None
