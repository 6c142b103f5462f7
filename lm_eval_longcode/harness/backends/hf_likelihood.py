"""Scores tokens with a `transformers` model, in memory that grows neither with the vocabulary nor quadratically."""

from __future__ import annotations

import bisect
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

from lm_eval_longcode.harness.backends.kv_cache import (
    base_model,
    cache_argument,
    chunk_size,
    reads_in_chunks,
    reset_dynamic_rope,
)
from lm_eval_longcode.harness.backends.likelihood import Reading, TokenScore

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
