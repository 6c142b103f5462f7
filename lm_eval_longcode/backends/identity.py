"""What tells one local model from another: its weights, configuration, tokenizer and adapters."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lm_eval_longcode.core.hashing import text_hash

_MODEL_FILES = (".safetensors", ".bin", ".pt", ".pth", ".gguf", ".json", ".jinja", ".model", ".tiktoken", ".py")
# What PEFT keeps in attributes and not in weights.
_ADAPTER_STATE = ("has_active_enabled_adapter", "disable_adapters", "active_adapters", "merged_adapters", "scaling")
_ROW_BYTES = 8 * 1021  # an odd number of words, so that flipped top bits do not cancel


def digest(value: object) -> str:
    """Return a hash that is the same in every process."""
    return text_hash(json.dumps(value, default=lambda item: sorted(item) if isinstance(item, set) else str(item)))


def checkpoint(name: str, revision: object = None, cache_dir: str | None = None) -> object:
    """Return a Hub model's commit, or what changes whenever a file of a model's folder is written."""
    from huggingface_hub import try_to_load_from_cache

    path = Path(name)
    if path.exists():
        files = [path] if path.is_file() else [file for file in sorted(path.iterdir()) if file.suffix in _MODEL_FILES]
        # A copy may keep a file's time of modification, but not its time of change.
        return [(file.name, (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files]
    for folder in (cache_dir, None):
        try:
            config = try_to_load_from_cache(name, "config.json", folder, str(revision) if revision else None)
        except ValueError:  # It is no Hub id.
            return None
        if isinstance(config, str):
            return Path(config).parent.name  # The Hub's cache names the folder by the commit.
    return None


def tokenizer_hash(tokenizer: Any) -> str:
    if not hasattr(tokenizer, "backend_tokenizer"):
        return digest(sorted(tokenizer.get_vocab().items()))
    tokenizer.encode("a")  # It turns off the padding and the truncation that the last call may have left on.
    rules = text_hash(tokenizer.backend_tokenizer.to_str())
    return digest([rules, tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.chat_template])


def loaded_model(model: Any) -> dict[str, Any]:
    """Describe a `transformers` model as it is in memory, whatever its name says."""
    configs = (model.config, getattr(model, "generation_config", None), *getattr(model, "peft_config", {}).values())
    adapters = [getattr(module, name, None) for module in model.modules() for name in _ADAPTER_STATE]
    return {
        "code": sorted({type(module).__module__ for module in model.modules()}),  # Remote code has its version there.
        "config": [config.to_dict() for config in configs if config is not None],
        "attention": getattr(model.config, "_attn_implementation", None),
        "adapters": [state for state in adapters if state is not None and not callable(state)],
        "weights": _weights_hash(model),
    }


def _weights_hash(model: Any) -> str:
    from accelerate.utils import align_module_device

    hashed = hashlib.sha256()
    for name, tensor in model.state_dict().items():
        if not hasattr(tensor, "is_meta"):  # a module's extra state
            continue
        hashed.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        if tensor.is_meta:  # It is offloaded.
            owner, _, own_name = name.rpartition(".")
            with align_module_device(model.get_submodule(owner)):
                tensor = model.get_submodule(owner).state_dict()[own_name]
        for sums in _checksums(tensor):
            hashed.update(sums)
    return hashed.hexdigest()


def _checksums(tensor: Any) -> Iterator[bytes]:
    """Lay a tensor's bits out as a table, and yield the sums of its rows and columns.

    Every value counts, and so does its place. The sums are made on the tensor's device, and only they leave it.
    """
    import torch

    if hasattr(tensor, "full_tensor"):  # Each process holds a part, and all must get the same identity.
        tensor = tensor.full_tensor()
    if hasattr(tensor, "__tensor_flatten__"):  # A quantized weight wraps plain tensors.
        for name in tensor.__tensor_flatten__()[0]:
            yield from _checksums(getattr(tensor, name))
        return
    data = tensor.contiguous().view(-1).view(torch.uint8)
    data = data.clone() if data.storage_offset() % 8 else data
    end = len(data) - len(data) % _ROW_BYTES
    table = data[:end].view(torch.int64).view(-1, _ROW_BYTES // 8)
    for part in (table.sum(0), table.sum(1), data[end:]):
        yield part.cpu().numpy().tobytes()


def engine_arguments(arguments: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Return the arguments of vLLM or SGLang, without the seed, secrets, and those for speed and memory."""
    incidental = {
        *("seed", "hf_token", "download_dir", "max_model_len", "context_length", "enforce_eager", "max_num_seqs"),
        *("gpu_memory_utilization", "mem_fraction_static", "max_num_batched_tokens", "chunked_prefill_size"),
        *("tensor_parallel_size", "tp_size", "dp_size", "enable_prefix_caching", "prefix_cache_retention_interval"),
    }
    return sorted((key, value) for key, value in arguments.items() if key not in incidental and value is not None)
