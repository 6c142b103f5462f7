"""Keeps the KV cache of a `transformers` model from one chunk of a prompt to the next, and from prompt to prompt."""

from __future__ import annotations

import bisect
import inspect
import math
from collections.abc import Iterator, Sequence
from typing import Any

from lm_eval_longcode.backends.likelihood import Reading, TokenScore
from lm_eval_longcode.core.tokens import common_length

MIN_SHARED_TOKENS = 256
# With a cache, attention needs a mask of new tokens by all tokens. That is too large if most of a long prompt is new.
MAX_MASK_CELLS = 2**27
MIN_CHUNK_TOKENS = 256


class KvCache:
    """Holds the cache of the last prompt, and cuts it back to what the next one shares."""

    def __init__(self, model: Any) -> None:
        self.argument = cache_argument(model)
        self._cache: Any = None
        self._ids: list[int] = []

    def clear(self) -> None:
        self._cache, self._ids = None, []

    def take(self, ids: list[int]) -> tuple[dict[str, Any], int]:
        """Return the arguments for the model that reuse the cache, and the tokens that they spare it."""
        cache, shared = self._cache, min(common_length(self._ids, ids), len(ids) - 1)
        self.clear()
        new = len(ids) - shared
        if shared < MIN_SHARED_TOKENS or (new > shared and new * len(ids) > MAX_MASK_CELLS):
            return {}, 0
        if excess := cache.get_seq_length() - shared:
            cache.crop(-excess)
        return {self.argument: cache}, shared

    def keep(self, cache: Any, ids: list[int]) -> bool:
        """Keep a cache that holds the start of `ids`. Tell whether it is of a kind that can be cut back."""
        layers = getattr(cache, "layers", None)
        if not layers or any(type(layer).__name__ not in ("DynamicLayer", "GrowingLayer") for layer in layers):
            return False
        from lm_eval_longcode.backends.growing_layer import GrowingLayer

        for number, layer in enumerate(layers):
            if layer.get_seq_length() and not isinstance(layer, GrowingLayer):
                layers[number] = GrowingLayer(layer)
        self._cache, self._ids = cache, ids[: cache.get_seq_length()]
        return True


def base_model(model: Any) -> Any:
    """Return the model without an adapter's wrapper."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def cache_argument(model: Any) -> str:
    parameters = inspect.signature(base_model(model).forward).parameters
    return "cache" if "cache" in parameters and "past_key_values" not in parameters else "past_key_values"


def layer_kinds(model: Any) -> set[str]:
    """Return the classes of the layers in the cache that the model makes. It is empty where they are unknown."""
    from transformers import DynamicCache

    model = base_model(model)
    if getattr(model, "_is_stateful", False) or not type(model).__module__.startswith("transformers."):
        return set()
    try:
        return {type(layer).__name__ for layer in DynamicCache(config=model.config).layers}
    except (TypeError, AttributeError, KeyError):  # an older `transformers`, or a cache of the model's own
        return set()


def reads_in_chunks(lm: Any) -> bool:
    """Tell whether a prompt that is read in chunks gives the same logits as one that is read at once."""
    kinds = layer_kinds(lm.model)
    return not obstacle_to_reuse(lm) and bool(kinds) and kinds <= {"DynamicLayer", "DynamicSlidingWindowLayer"}


def chunk_size(model: Any, cached_tokens: int) -> int:
    """Return how many tokens to read at once after so many, for their attention's mask or weights to stay small."""
    cells = MAX_MASK_CELLS
    if _is_eager(model):
        cells //= getattr(model.config.get_text_config(), "num_attention_heads", 1)
    return max(MIN_CHUNK_TOKENS, cells // (cached_tokens + math.isqrt(cells)))


def prefill_chunk_size(lm: Any, rows: int, tokens: int) -> int | None:
    """Return the chunks in which `generate` is to read a batch whose mask would grow with the square of its length."""
    if tokens <= chunk_size(lm.model, 0) or not reads_in_chunks(lm):
        return None
    needs_mask = rows > 1 or _is_eager(lm.model) or layer_kinds(lm.model) != {"DynamicLayer"}
    return max(MIN_CHUNK_TOKENS, chunk_size(lm.model, tokens) // rows) if needs_mask else None


def _is_eager(model: Any) -> bool:
    return getattr(model.config.get_text_config(), "_attn_implementation", None) == "eager"


def _rope_settings(model: Any) -> str:
    config = model.config.get_text_config()
    return str(getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None))


def reset_dynamic_rope(lm: Any) -> None:
    """Dynamic RoPE keeps the scale of the longest prompt so far, until it sees a short one."""
    import torch
    from transformers import PreTrainedModel

    if isinstance(base_model(lm.model), PreTrainedModel) and "dynamic" in _rope_settings(lm.model):
        with torch.no_grad():
            lm.model(input_ids=torch.tensor([[0]], device=lm.device))


def obstacle_to_reuse(lm: Any) -> str | None:
    """Return why this model's cache cannot be reused, where that is known before it runs."""
    from transformers import PreTrainedModel

    model = base_model(lm.model)
    if lm.backend != "causal" or not isinstance(model, PreTrainedModel):
        return "it is not a causal `transformers` model"
    if getattr(getattr(lm.model, "active_peft_config", None), "is_prompt_learning", False):
        return "its adapter adds tokens to the prompt"
    rope = _rope_settings(model)
    if "dynamic" in rope or "longrope" in rope:
        return "its position encoding changes with the prompt's length"
    if "mrope" in rope:
        return "it keeps its positions outside the cache"
    return None


_SOFTMAX_ROWS = 256  # that are turned into float32 at once


def score_tokens(lm: Any, reading: Reading) -> dict[int, TokenScore]:
    """Return the score of each of the reading's positions."""
    import torch

    positions = reading.positions
    # The logits at one position score the next token. The rest of the text matters only where its length does.
    ids = reading.ids[: positions[-1]] if reads_in_chunks(lm) else reading.ids
    in_chunks = len(ids) > chunk_size(lm.model, 0) and reads_in_chunks(lm)
    reset_dynamic_rope(lm)
    cache_name = cache_argument(lm.model)
    cache: dict[str, Any] = {}
    start = 0
    precision = lm.mixed_precision_dtype
    scores: list[TokenScore] = []
    with torch.no_grad(), torch.autocast(lm.device.type, dtype=precision, enabled=precision is not None):
        while start < len(ids):
            end = min(len(ids), start + chunk_size(lm.model, start)) if in_chunks else len(ids)
            scored = positions[len(scores) : bisect.bisect_right(positions, end)]
            # Counted from the end, since an adapter may put tokens of its own in front.
            rows = torch.tensor([position - 1 - end for position in scored], dtype=torch.long)
            output, logits = _forward(lm, ids[start:end], rows, use_cache=in_chunks, **cache)
            scores += _read_logits(logits, [reading.ids[position] for position in scored])
            cache = {cache_name: output.get(cache_name)}
            start = end
    return dict(zip(positions, scores, strict=True))


def _forward(lm: Any, ids: list[int], rows: Any, **arguments: Any) -> tuple[Any, Any]:
    """Return the model's output, and its logits at `rows`. The model applies its own head, which may scale or cap."""
    import torch

    input_ids = torch.tensor([ids], device=lm.device)
    if "logits_to_keep" in inspect.signature(base_model(lm.model).forward).parameters:
        output = lm.model(input_ids=input_ids, logits_to_keep=rows, **arguments)
        return output, output.logits[0]
    output = lm.model(input_ids=input_ids, **arguments)
    return output, output.logits[0, rows]


def _read_logits(logits: Any, tokens: Sequence[int]) -> Iterator[TokenScore]:
    for start in range(0, len(tokens), _SOFTMAX_ROWS):
        logprobs = logits[start : start + _SOFTMAX_ROWS].float().log_softmax(dim=-1)
        chosen = logprobs[range(len(logprobs)), tokens[start : start + _SOFTMAX_ROWS]]
        yield from map(TokenScore, chosen.tolist(), (chosen >= logprobs.amax(dim=-1)).tolist())
