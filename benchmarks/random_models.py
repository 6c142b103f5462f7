"""Models of a few layers with random weights, for what depends on a model's shape alone."""

from __future__ import annotations

from typing import Any

from benchmarks.scripted import SMALL_MODEL


def _widths(hidden: int, inner: int, head: int, heads: int, kv_heads: int) -> dict[str, Any]:
    attention = {"head_dim": head, "num_attention_heads": heads, "num_key_value_heads": kv_heads}
    return {"hidden_size": hidden, "intermediate_size": inner, **attention}


_TINY = _widths(32, 32, 32, 1, 1)
_SLIDING: dict[str, Any] = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 512}
_LINEAR = {"layer_types": ["linear_attention", "full_attention"], "linear_num_value_heads": 16}
_SHARED_KV = {"num_kv_shared_layers": 2, "global_head_dim": 32, "hidden_size_per_layer_input": 0}
# By name: the model's type in `transformers`, and its configuration.
SHAPES: dict[str, tuple[str, dict[str, Any]]] = {
    "tiny": ("llama", _TINY),
    "tiny-sliding": ("gemma3_text", _TINY | _SLIDING),
    "tiny-shared-kv": ("gemma4_text", _TINY | _SLIDING | _SHARED_KV | {"layer_types": _SLIDING["layer_types"] * 2}),
    "plain": ("llama", _widths(576, 1536, 64, 9, 3)),  # the widths of SmolLM2-135M
    "sliding": ("gemma3_text", _widths(640, 2048, 256, 4, 1) | _SLIDING),  # of Gemma 3 270M
    "recurrent": ("qwen3_5_text", _widths(1024, 3584, 256, 8, 2) | _LINEAR),  # of Qwen3.5-0.8B
    "wide": ("llama", _widths(3584, 18944, 128, 28, 4)),  # of Qwen2.5-7B
}


def save_random_model(folder: str, shape: str, window: int, **changes: Any) -> None:
    """Save a model with the small model's tokenizer. It has one layer, or one for each of its `layer_types`."""
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, set_seed

    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL, model_max_length=window)
    model_type, config = SHAPES[shape]
    config = config | {"num_hidden_layers": len(config.get("layer_types", [None])), "max_position_embeddings": window}
    config |= {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id} | changes
    set_seed(0)
    AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **config)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
