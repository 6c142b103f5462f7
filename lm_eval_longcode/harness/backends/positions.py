"""How many positions a `transformers` configuration gives a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def _text_config(config: Any) -> Any:
    return getattr(config, "text_config", None) or config


def configured_positions(config: Any) -> int | None:
    """Return the positions of a configuration as its authors published it, with any RoPE scaling that it has."""
    names = ("n_positions", "max_position_embeddings", "n_ctx")
    positions = next(filter(None, (getattr(_text_config(config), name, None) for name in names)), None)
    if not isinstance(positions, int):
        return None
    return max(positions, scaled_positions(config, None) or 0)


def scaled_positions(config: Any, unscaled: int | None) -> int | None:
    """Return the positions that a configuration's RoPE scaling covers. None if it has none."""
    text_config = _text_config(config)
    rope = getattr(text_config, "rope_parameters", None) or getattr(text_config, "rope_scaling", None)
    if not isinstance(rope, Mapping):
        return None
    rope = rope.get("full_attention", rope)  # Some models have settings for each type of layer.
    original = rope.get("original_max_position_embeddings") or unscaled
    if rope.get("rope_type", rope.get("type")) not in ("yarn", "linear", "dynamic") or not original:
        return None
    return int(original * (rope.get("factor") or 1))


def extended_positions(published: Any, loaded: Any) -> int | None:
    """Return the positions that the user's own RoPE scaling gives a model, if those are more than it was given."""
    trained = configured_positions(published)
    if trained is None or scaled_positions(published, trained) == scaled_positions(loaded, trained):
        return None
    scaled = scaled_positions(loaded, trained)
    return scaled if scaled and scaled > trained else None
