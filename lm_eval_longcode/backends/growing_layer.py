"""A layer of a `transformers` KV cache that grows in place. Importing this needs `transformers`."""

from __future__ import annotations

from typing import Any

from torch import Tensor
from transformers.cache_utils import DynamicLayer

SPARE_TOKENS = 1024  # the room that is added whenever a layer is full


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
