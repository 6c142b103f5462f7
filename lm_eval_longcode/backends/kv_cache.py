"""Reads text through a `transformers` model in chunks, and keeps its cache at the end of a shared context."""

import contextlib
import copy
import functools
import inspect
import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel
from transformers.cache_utils import DynamicLayer

from lm_eval_longcode.core.tokens import common_length

log = logging.getLogger("lm_eval.longcode")
MAX_MASK_CELLS = 2**27  # Attention needs a mask of a chunk's tokens by all tokens so far.
MIN_CHUNK_TOKENS = 256
_UNMASKED_CHUNKS = 3  # The first chunk is so many times as long where it needs no mask, which is faster.
SPARE_TOKENS = 1024  # the room that is added whenever a layer is full
_CACHE_NAMES = ("cache", "past_key_values", "cache_params", "state")
TRIAL_TEXT = "".join(f"def step_{n}(size, depth={n * n}):\n    return size * {n} + depth\n\n" for n in range(16))
_TRIAL_TOKENS, _TRIAL_CHUNK = 128, 32
_EXACT = 0.005  # An error is rounding if it is this share of what losing the cache would change, or less.


class Reader:
    """Call its methods with the model in evaluation mode, and without gradients."""

    def __init__(self, model: Any, device: torch.device, precision: torch.dtype | None, trial_ids: list[int]) -> None:
        self._model, self._device, self._precision = model, device, precision
        self._trial_ids = trial_ids[:_TRIAL_TOKENS]
        self._body = model.get_base_model() if hasattr(model, "get_base_model") else model  # without PEFT's wrapper
        parameters = inspect.signature(getattr(self._body, "forward", self._body)).parameters
        self._cache_name = next((name for name in _CACHE_NAMES if name in parameters), "past_key_values")
        self._logits_to_keep = parameters.get("logits_to_keep")
        self._config = model.config.get_text_config() if isinstance(self._body, PreTrainedModel) else None
        self._rope = str(getattr(self._config, "rope_parameters", None) or getattr(self._config, "rope_scaling", None))
        self._is_eager = getattr(self._config, "_attn_implementation", None) == "eager"
        self._starts_unmasked = False  # The trial finds it out.
        self.forget()

    def forget(self) -> None:
        self._kept: Any = None
        self._kept_ids: list[int] = []

    def reset_rope(self) -> None:
        """Dynamic RoPE keeps the scale of the longest text so far, until it sees a short one."""
        if "dynamic" in self._rope:
            self._pass([0], [], use_cache=False)

    def chunk_size(self, cached_tokens: int) -> int:
        """Return how many tokens to read at once after so many, for their attention's mask or weights to stay small."""
        cells = MAX_MASK_CELLS
        if self._is_eager:
            cells //= getattr(self._config, "num_attention_heads", 1)
        return max(MIN_CHUNK_TOKENS, cells // (cached_tokens + math.isqrt(cells)))

    def logits(self, ids: list[int], rows: Sequence[int]) -> Tensor:
        """Return the logits at `rows`, which ascend."""
        if len(ids) > self.chunk_size(0) and self.reads_in_chunks:
            return torch.cat(self._read(ids, 0, None, rows=rows)[0])
        return self._pass(ids, rows, use_cache=False)[0]

    def prefill(self, ids: list[int], shared: int, chunk: int | None = None) -> tuple[dict[str, Any], int]:
        """Read all of a prompt but its last token, and keep the cache at `shared` tokens for the next prompt.

        Return the cache as an argument of `generate`, and how many tokens came from the one that was kept.
        """
        cache, reused = self._resume(ids)
        start = reused
        if shared > reused + 1:  # The questions of a context may differ by a token in where they begin.
            self.forget()
            cache, start = self._read(ids[:shared], start, cache, chunk)[1], shared
            self._kept, self._kept_ids = _branch(cache, shared), ids[:shared]
        return {self._cache_name: self._read(ids[:-1], start, cache, chunk)[1]}, reused

    def _resume(self, ids: list[int]) -> tuple[Any, int]:
        common = min(common_length(self._kept_ids, ids), len(ids) - 1)
        layers = getattr(self._kept, "layers", [None])
        can_cut = all(isinstance(layer, GrowingLayer) for layer in layers)
        if common < len(self._kept_ids) and not (can_cut and common >= MIN_CHUNK_TOKENS):
            self.forget()
        self._kept_ids = self._kept_ids[:common]
        return _branch(self._kept, common), len(self._kept_ids)

    def _read(
        self, ids: list[int], start: int, cache: Any, chunk: int | None = None, rows: Sequence[int] = ()
    ) -> tuple[list[Tensor], Any]:
        """Go on from a cache of `start` tokens. Return each chunk's logits at `rows`, and the cache."""
        found = []
        while start < len(ids):
            size = self.chunk_size(start) * (_UNMASKED_CHUNKS if start == 0 and self._starts_unmasked else 1)
            end = min(len(ids), start + (chunk or size))
            own_rows = [row - start for row in rows if start <= row < end]
            logits, output = self._pass(ids[start:end], own_rows, use_cache=True, **{self._cache_name: cache})
            found.append(logits)
            cache, start = output[self._cache_name], end
        return found, cache

    def _pass(self, ids: list[int], rows: Sequence[int], **arguments: Any) -> tuple[Tensor, Any]:
        """Return the logits at `rows`, and the whole output. The model applies its own head, which may scale or cap."""
        from_end = torch.tensor(rows, dtype=torch.long) - len(ids)  # An adapter may put tokens of its own in front.
        chosen: Tensor | slice = from_end
        if self._logits_to_keep and "Tensor" in str(self._logits_to_keep.annotation):
            arguments["logits_to_keep"], chosen = from_end, slice(None)
        elif self._logits_to_keep:  # It takes only a number of rows.
            arguments["logits_to_keep"] = len(ids) - rows[0] if rows else 1
        output = self._model(input_ids=torch.tensor([ids], device=self._device), **arguments)
        return output.logits[0, chosen], output

    @functools.cached_property
    def reads_in_chunks(self) -> bool:
        """Whether a text that is read in chunks gives the logits of one pass."""
        # No short text shows a position encoding that changes with the length.
        if self._config is None or "dynamic" in self._rope or "longrope" in self._rope:
            return False
        ids = self._trial_ids
        rows = range(len(ids) - _TRIAL_CHUNK, len(ids))
        with self._trying():
            chunks, cache = self._read(ids, 0, None, _TRIAL_CHUNK, rows)
            is_plain = all(type(layer) is DynamicLayer for layer in getattr(cache, "layers", [None]))
            self._starts_unmasked = is_plain and not self._is_eager
            plain, _ = self._pass(ids, rows, use_cache=False)
            forgetful, _ = self._pass(ids[-_TRIAL_CHUNK:], range(_TRIAL_CHUNK), use_cache=False)
            tolerance = max(_EXACT, 16 * torch.finfo(self._precision or self._body.dtype).eps)
            return _distance(torch.cat(chunks), plain) <= tolerance * _distance(forgetful, plain)
        return False

    @functools.cached_property
    def reuses_contexts(self) -> bool:
        """Whether `generate` also goes on from a kept cache as the model itself does, after another question."""
        if not self.reads_in_chunks:
            return False
        ids = self._trial_ids[:_TRIAL_CHUNK]
        shared, prompt = len(ids) - 3, torch.tensor([ids], device=self._device)
        settings = {"max_new_tokens": 1, "num_beams": 1, "cache_implementation": None, "prefill_chunk_size": None}
        settings |= {"use_cache": True, "output_logits": True, "return_dict_in_generate": True, "pad_token_id": 0}
        with self._trying():
            own, _ = self._pass(ids[-1:], [0], use_cache=True, **self.prefill(ids, shared)[0])
            forgetful, _ = self._pass(ids[shared:], [2], use_cache=False)
            cache, _ = self.prefill(ids, shared)
            output = self._model.generate(input_ids=prompt, attention_mask=torch.ones_like(prompt), **cache, **settings)
            return _distance(output.logits[0], own) <= _EXACT * _distance(forgetful, own)
        return False

    @contextlib.contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # whatever a model's own code raises when it is given a cache
            log.debug("The trial of the model's cache failed: %r", error)
        finally:
            self.forget()


def _distance(logits: Tensor, others: Tensor) -> float:
    return float((logits.float().log_softmax(-1).cpu() - others.float().log_softmax(-1).cpu()).nan_to_num().norm())


def _branch(cache: Any, tokens: int) -> Any:
    """Return a cache of so many tokens, which can go on without spoiling the given one.

    Layers of plain attention hold nearly all the memory, and can be cut back, so the two share those.
    """
    layers = getattr(cache, "layers", [])
    for number, layer in enumerate(layers):
        if type(layer) is DynamicLayer and layer.get_seq_length() == tokens:
            layers[number] = GrowingLayer(layer)
        elif isinstance(layer, GrowingLayer) and layer.get_seq_length() > tokens:
            layer.crop(tokens - layer.get_seq_length())
    return copy.deepcopy(cache, {id(layer): layer for layer in layers if isinstance(layer, GrowingLayer)})


class GrowingLayer(DynamicLayer):
    """`DynamicLayer` copies all its keys and values for each new token. Here they are views of longer buffers."""

    _layer_type = None  # A subclass that has one replaces the stock layer in every cache of the process.
    keys: Tensor
    values: Tensor

    def __init__(self, filled: DynamicLayer) -> None:
        self.__dict__.update(vars(filled))
        self._key_buffer: Tensor | None = None
        self._value_buffer: Tensor | None = None

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        self._key_buffer, self.keys = _append(self._key_buffer, self.keys, key_states)
        self._value_buffer, self.values = _append(self._value_buffer, self.values, value_states)
        return self.keys, self.values


def _append(buffer: Tensor | None, old: Tensor, new: Tensor) -> tuple[Tensor, Tensor]:
    """Return a buffer that begins with the old and the new states, and the view of those. Tokens are on axis -2."""
    start, end = old.shape[-2], old.shape[-2] + new.shape[-2]
    # `crop` leaves a view of the buffer. Any other change to the states gives a tensor of its own.
    if buffer is None or buffer.data_ptr() != old.data_ptr() or buffer.shape[-2] < end:
        buffer = old.new_empty((*old.shape[:-2], end + SPARE_TOKENS, old.shape[-1]))
        buffer[..., :start, :] = old
    buffer[..., start:end, :] = new
    return buffer, buffer[..., :end, :]
