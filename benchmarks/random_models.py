"""Models of one layer with random weights, for what depends on a model's shape alone."""

from __future__ import annotations

from typing import NamedTuple

from benchmarks.scripted import SMALL_MODEL


class Layer(NamedTuple):
    hidden_size: int
    intermediate_size: int
    head_dim: int
    num_attention_heads: int
    num_key_value_heads: int


TINY_LAYER = Layer(hidden_size=32, intermediate_size=32, head_dim=32, num_attention_heads=1, num_key_value_heads=1)
# The shape of Qwen2.5-7B's layers.
WIDE_LAYER = Layer(
    hidden_size=3584, intermediate_size=18944, head_dim=128, num_attention_heads=28, num_key_value_heads=4
)


def save_random_model(folder: str, layer: Layer, window: int) -> None:
    """Save a model that has the small model's architecture and tokenizer."""
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    sizes = {**layer._asdict(), "num_hidden_layers": 1, "max_position_embeddings": window}
    AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(SMALL_MODEL, **sizes)).save_pretrained(folder)
    AutoTokenizer.from_pretrained(SMALL_MODEL, model_max_length=window).save_pretrained(folder)
