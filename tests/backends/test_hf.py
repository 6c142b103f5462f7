"""The hf backend's decoding and KV cache, on tiny models with random weights."""

import json
import random

import pytest

from lm_eval_longcode.backends import open_backend
from lm_eval_longcode.core.exchange import Request
from tests.support.model_server import SMALL_MODEL, samples_of

pytestmark = pytest.mark.network
QUESTIONS = ["\n\nWhat is this?", "\n\nName its functions.", "\n\nWhat is that?"]


def tiny(architecture="Llama", **config):
    import torch
    import transformers
    from lm_eval.models.huggingface import HFLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "vocab_size": 49160}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "initializer_range": 0.12}
    model = transformers.AutoModelForCausalLM.from_config(
        getattr(transformers, f"{architecture}Config")(**sizes, **heads, **config)
    )
    return HFLM(model, tokenizer=transformers.AutoTokenizer.from_pretrained(SMALL_MODEL), max_length=2048)


def questions(decoding=None, **more):
    context = samples_of(["cu_p"], 1)[0].context[:2000]
    messages = ([{"role": "user", "content": context + question}] for question in QUESTIONS)
    return [Request(one, 8, decoding or {"until": []}, group="c", **more) for one in messages]


def replies(lm, requests):
    return [reply for _, reply in open_backend(lm).generate(requests)]


@pytest.mark.parametrize(("architecture", "config"), [("Llama", {}), ("Mistral", {"sliding_window": 64})])
def test_a_reused_kv_cache_changes_no_reply_and_a_model_without_one_says_so(architecture, config):
    lm, requests = tiny(architecture, **config), questions()
    later_turn = [{"role": "assistant", "content": "Which?"}, {"role": "user", "content": "All of them."}]
    requests.append(Request([*requests[-1].messages, *later_turn], 8, {"until": []}, continues=True))
    backend, logits = open_backend(lm), []
    lm.model.lm_head.register_forward_hook(lambda module, inputs, output: logits.append(output[0, -1]))
    together, alone = [reply for _, reply in backend.generate(requests)], [replies(lm, [r])[0] for r in requests]
    assert [reply.text for reply in together] == [reply.text for reply in alone]
    assert len(logits) == 64 and not logits[0].allclose(logits[16], atol=1e-3)  # The question matters.
    assert all(one.allclose(other, atol=1e-3) for one, other in zip(logits[:32], logits[32:], strict=True))
    shares = [reply.usage["cached_tokens"] / reply.usage["prompt_tokens"] for reply in together]
    if config:
        assert shares == [0] * 4 and any("no KV cache reused" in message for message in backend._warned)
    else:
        assert shares[0] == 0 and min(shares[1:]) > 0.9 and not backend._warned


def test_a_growing_layer_holds_what_the_stock_one_does_and_copies_only_when_it_is_full():
    import torch
    from transformers.cache_utils import DynamicLayer

    from lm_eval_longcode.backends.growing_layer import SPARE_TOKENS, GrowingLayer

    rng, stock = random.Random(0), DynamicLayer()
    torch.manual_seed(0)
    stock.update(torch.randn(1, 2, 50, 4), torch.randn(1, 2, 50, 3))
    growing, moves = GrowingLayer(stock), 0
    for step in range(200):
        if rng.random() < 0.3:
            excess = rng.randrange(1, 40)
            stock.crop(-excess), growing.crop(-excess)
        if step == 100:  # as a model might, behind the layer's back
            stock.keys, growing.keys = stock.keys * 2, growing.keys * 2
        tokens, before = rng.randrange(40, 60), growing.values.data_ptr()
        states = torch.randn(1, 2, tokens, 4), torch.randn(1, 2, tokens, 3)
        assert all(map(torch.equal, stock.update(*states), growing.update(*states)))
        moves += growing.values.data_ptr() != before
    assert 1 < moves <= 1 + growing.get_seq_length() // SPARE_TOKENS


def test_decoding_is_greedy_whatever_the_models_own_configuration_says():
    lm, (request, *_) = tiny(), questions()
    (greedy,) = replies(lm, [request])
    lm.model.generation_config.update(do_sample=True, temperature=2.0, repetition_penalty=0.01, max_new_tokens=2)
    assert replies(lm, [request]) == [greedy] and greedy.usage["completion_tokens"] == 8
    assert open_backend(lm).keyed_decoding({}) == {"repetition_penalty": 1.0}
    assert replies(lm, questions({"until": [], "repetition_penalty": 0.01})[:1]) != [greedy]


def test_each_draw_is_new_and_none_depends_on_what_was_asked_before():
    lm, sampling = tiny(), {"until": [], "temperature": 1.5}
    texts = [[reply.text for reply in replies(lm, questions(sampling, draw=draw))] for draw in (0, 1)]
    assert not set(texts[0]) & set(texts[1])
    assert replies(lm, questions(sampling)[2:])[0].text == texts[0][2]


def test_special_tokens_that_mark_reasoning_are_kept_and_the_end_token_is_not(monkeypatch):
    import torch

    lm = tiny()
    unmarked = open_backend(lm).identity()
    lm.tokenizer.add_special_tokens({"additional_special_tokens": ["<|channel|>", "<|message|>"]})
    text = "<|channel|>analysis<|message|>Hm.<|channel|>final<|message|>Yes."
    made = torch.tensor([[*lm.tokenizer.encode(text), lm.eot_token_id]])
    monkeypatch.setattr(lm.model, "generate", lambda input_ids, **_: torch.cat([input_ids, made], dim=1))
    (reply,) = replies(lm, [Request([{"role": "user", "content": "Well?"}], 50, {"until": []})])
    assert (reply.text, reply.finish_reason) == (text, "stop") and open_backend(lm).identity() != unmarked


def test_a_hub_models_identity_holds_its_commit():
    from huggingface_hub import try_to_load_from_cache

    lm = tiny()
    lm.model.config.name_or_path = SMALL_MODEL
    backend = open_backend(lm)
    commit = backend.identity()["commit"]
    assert len(commit) == 40 and commit in try_to_load_from_cache(SMALL_MODEL, "config.json")
    assert commit not in json.dumps(backend.older_identity(backend.identity()))
