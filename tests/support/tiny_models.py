"""Tiny models with random weights, and a tokenizer for them. Nothing is downloaded."""

import copy
import functools
import inspect
import json.decoder
import math

import pytest

from lm_eval_longcode.backends import open_backend
from lm_eval_longcode.core.exchange import Request

CODE = "".join(f"def step_{n}(größe, depth={n * n}):\n    return größe + depth\n\n" for n in range(30))
QUESTIONS = ["\n\nWhat is this?", "\n\nName all of its functions.", "\n\nWhat is that?"]
TEMPLATE = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>\n{% endfor %}<s>assistant\n"
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_chunk_size": 16}
LATENT = {"kv_lora_rank": 16, "q_lora_rank": 16, "qk_rope_head_dim": 8, "qk_nope_head_dim": 8, "v_head_dim": 8}
# By a short name: the class of the configuration, and what it needs beside the usual sizes.
ARCHITECTURES = {
    "plain": ("Llama", {}),
    "sliding": ("Gemma2", {"sliding_window": 64, "head_dim": 16, "final_logit_softcapping": 5.0}),
    "shared kv": (
        "Gemma4Text",
        {"num_hidden_layers": 4, "layer_types": ["sliding_attention", "full_attention"] * 2, "sliding_window": 64}
        | {"num_kv_shared_layers": 2, "head_dim": 16, "global_head_dim": 16, "hidden_size_per_layer_input": 0},
    ),
    "linear": (
        "Qwen3_5Text",
        {"layer_types": ["linear_attention", "full_attention"], "head_dim": 32, "linear_num_key_heads": 2}
        | {"linear_num_value_heads": 2, "linear_key_head_dim": 8, "linear_value_head_dim": 8},
    ),
    "parallel hybrid": ("FalconH1", MAMBA | {"mamba_d_ssm": 64}),
    "mamba": ("Mamba2", {"num_heads": 4, "head_dim": 16, "state_size": 8, "n_groups": 1, "chunk_size": 16}),
    "rwkv": ("Rwkv", {}),
    "state in modules": ("RecurrentGemma", {"block_types": ["recurrent", "attention"], "lru_width": 32}),
    "sparse": ("DeepseekV32", LATENT | {"index_topk": 64, "index_head_dim": 16, "index_n_heads": 2}),
    "dynamic rope": (
        "Llama",
        {"rope_parameters": {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 1e4}, "max_position_embeddings": 128},
    ),
}


@functools.cache
def _tokenizer():
    from tokenizers import ByteLevelBPETokenizer, Tokenizer
    from transformers import PreTrainedTokenizerFast

    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(
        [inspect.getsource(json.decoder)], 700, special_tokens=["<s>", "</s>"], show_progress=False
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(trained.to_str()), eos_token="</s>", chat_template=TEMPLATE
    )


def tiny_tokenizer():
    return copy.deepcopy(_tokenizer())


def tiny_model(architecture="plain", **changes):
    import torch
    import transformers

    name, own = ARCHITECTURES[architecture]
    config = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "vocab_size": 720}
    config |= {"num_attention_heads": 2, "num_key_value_heads": 2, "initializer_range": 0.12}
    config |= {"max_position_embeddings": 8192, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = getattr(transformers, f"{name}Config")(**config | own | changes)
        return transformers.AutoModelForCausalLM.from_config(config).eval()


def tiny(architecture="plain", **changes):
    from lm_eval.models.huggingface import HFLM

    return HFLM(tiny_model(architecture, **changes), tokenizer=tiny_tokenizer(), max_length=4096)


def save_tiny(folder, **changes):
    tiny_model(**changes).save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return folder


def questions(decoding=None, context=CODE, **more):
    settings = {"decoding": decoding or {"until": []}, "group": str(hash(context))} | more
    return [
        Request([{"role": "user", "content": context + own}], 4, unshared=len(own), **settings) for own in QUESTIONS
    ]


def replies(lm, requests):
    backend = open_backend(lm)
    made = dict(backend.generate(requests))
    backend.close()
    return [made[index] for index in range(len(requests))]


def plain_scores(model, tokenizer, context, probes, spans):
    """The bits and bytes of each span, from all the logits of one pass and from the bytes of each token."""
    import torch

    ids = tokenizer.encode(context + probes)
    with torch.no_grad():
        logprobs = model(torch.tensor([ids])).logits[0].log_softmax(-1)
    scores = []
    for span in spans:
        start, end = (len((context + probes[:at]).encode()) for at in span)
        bits = size = offset = 0
        is_greedy = True
        for position, token in enumerate(tokenizer.convert_ids_to_tokens(ids)):  # one character for each byte
            if offset < end and offset + len(token) > start:
                bits -= logprobs[position - 1, ids[position]].item() / math.log(2)
                is_greedy &= logprobs[position - 1].argmax().item() == ids[position]
                size += len(token)
            offset += len(token)
        scores.append({"bits": pytest.approx(bits, abs=0.01), "bytes": size, "is_greedy": is_greedy})
    return scores
