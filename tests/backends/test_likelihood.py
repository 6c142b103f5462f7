"""Scoring targets, on tiny models with random weights, against a plain forward pass."""

import math
from dataclasses import replace
from types import SimpleNamespace

import pytest

from lm_eval_longcode.backends import kv_cache, open_backend
from lm_eval_longcode.backends.likelihood import tokenize
from lm_eval_longcode.core.exchange import Request
from tests.backends.test_hf import tiny

pytestmark = pytest.mark.network
CONTEXT = "".join(f"def step_{n}(größe, depth={n * n}):\n    return größe + depth\n\n" for n in range(30))
PROBES = "def step_7(größe, depth=49): ...\nresult = bakilo(...)\nx = '🙂🙂' + step_12(...)"
TARGETS = ["größe, depth=49", "bakilo", "🙂🙂", "tep_1"]
SPANS = tuple((PROBES.index(target), PROBES.index(target) + len(target)) for target in TARGETS)
REQUEST = Request([{"role": "user", "content": CONTEXT}], 1, templated=False, continuation=PROBES, targets=SPANS)
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512, "rope_theta": 1e4}
DYNAMIC = {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 1e4}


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


def scored(lm, requests):
    return [reply for _, reply in sorted(open_backend(lm).generate(requests), key=lambda pair: pair[0])]


@pytest.mark.parametrize(
    ("architecture", "config", "is_chunked"),
    [
        ("Llama", {"rope_parameters": YARN}, True),
        ("Mistral", {"sliding_window": 64}, True),
        ("Gemma2", {"sliding_window": 64, "head_dim": 16, "final_logit_softcapping": 0.5}, True),
        ("Llama", {"rope_parameters": DYNAMIC, "max_position_embeddings": 128}, False),
        ("Lfm2", {"layer_types": ["conv", "full_attention"]}, False),
    ],
)
def test_hf_gives_the_bits_of_a_plain_forward_pass(architecture, config, is_chunked, monkeypatch):
    lm, rows = tiny(architecture, **config), []
    expected = plain_scores(lm.model, lm.tokenizer, CONTEXT, PROBES, SPANS)
    lm.model.lm_head.register_forward_hook(lambda module, inputs, output: rows.append(output.shape[1]))
    assert scored(lm, [REQUEST])[0].targets == expected
    target_tokens = rows[-1]
    rows.clear()
    assert target_tokens < 25
    monkeypatch.setattr(kv_cache, "MAX_MASK_CELLS", 16)
    monkeypatch.setattr(kv_cache, "MIN_CHUNK_TOKENS", 13)
    assert scored(lm, [REQUEST])[0].targets == expected
    assert sum(rows) - target_tokens in (0, 1) and (len(rows) > 50) == is_chunked


def test_samples_with_one_text_share_a_pass_and_none_depends_on_the_others():
    lm, passes = tiny(), []
    twin = [{"role": "user", "content": CONTEXT.replace("step_7", "step_8")}]
    requests = [
        replace(REQUEST, targets=SPANS[2:]),
        replace(REQUEST, messages=twin),
        replace(REQUEST, targets=SPANS[:3]),
    ]
    alone = [scored(lm, [request])[0] for request in requests]
    lm.model.register_forward_hook(lambda *_: passes.append(1))
    together = scored(lm, requests)
    assert len(passes) == 2
    for one, other in zip(alone, together, strict=True):
        assert [target["bits"] for target in one.targets] == pytest.approx([t["bits"] for t in other.targets], abs=1e-3)
    tokens = len(lm.tokenizer.encode(CONTEXT + PROBES))
    assert [reply.usage.get("prompt_tokens") for reply in together] == [tokens, tokens, None]


def test_a_text_is_never_cut_and_a_score_is_never_nan():
    lm = tiny()
    lm._max_length = len(lm.tokenizer.encode(CONTEXT + PROBES))
    assert scored(lm, [REQUEST])[0].failure == "too_long"
    lm._max_length += 1
    lm.model.lm_head.weight.data[0] = math.nan
    (reply,) = scored(lm, [REQUEST])
    assert reply.failure == "error" and "dtype" in reply.detail


def test_a_start_token_is_read_an_end_token_is_not_and_trimmed_offsets_change_nothing():
    from tokenizers.processors import RobertaProcessing

    tokenizer = tiny().tokenizer
    plain = tokenize(REQUEST, tokenizer, add_special_tokens=True)
    tokenizer.backend_tokenizer.post_processor = RobertaProcessing(("<|im_end|>", 2), ("<|im_start|>", 1), True, False)
    assert tokenize(REQUEST, tokenizer, add_special_tokens=False) == plain
    marked = tokenize(REQUEST, tokenizer, add_special_tokens=True)
    assert marked.ids == [1, *plain.ids] and marked.positions == [position + 1 for position in plain.positions]
    assert [target.bytes for target in marked.targets] == [target.bytes for target in plain.targets]


def test_a_longer_text_before_it_does_not_change_a_score_under_dynamic_rope():
    lm = tiny(rope_parameters=DYNAMIC, max_position_embeddings=128)
    expected = plain_scores(lm.model, lm.tokenizer, CONTEXT, PROBES, SPANS)
    longer = replace(REQUEST, messages=[{"role": "user", "content": CONTEXT * 2}])
    assert scored(lm, [longer, replace(REQUEST, targets=SPANS[:1])])[1].targets == expected[:1]


@pytest.mark.parametrize("adapter", ["LoraConfig", "PromptTuningConfig"])
def test_an_adapter_is_applied(adapter):
    peft = pytest.importorskip("peft")
    lm = tiny()
    settings = {"init_lora_weights": False} if adapter == "LoraConfig" else {"num_virtual_tokens": 5}
    lm._model = peft.get_peft_model(lm.model, getattr(peft, adapter)(task_type="CAUSAL_LM", **settings)).eval()

    def forward(ids):
        return SimpleNamespace(logits=lm.model(input_ids=ids).logits[:, -ids.shape[1] :])

    assert scored(lm, [REQUEST])[0].targets == plain_scores(forward, lm.tokenizer, CONTEXT, PROBES, SPANS)
