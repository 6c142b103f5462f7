"""The hf backend's decoding, cache and identity, on tiny models with random weights."""

import json
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends import open_backend
from lm_eval_longcode.core.exchange import Request
from lm_eval_longcode.errors import LongcodeError
from tests.support import STORED
from tests.support.tiny_models import (
    ARCHITECTURES,
    CODE,
    questions,
    replies,
    save_tiny,
    tiny,
    tiny_model,
    tiny_tokenizer,
)

YARN = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 128, "rope_theta": 1e4}
NOT_REUSED = ("rwkv", "state in modules", "sparse", "dynamic rope")


def checked(lm, **decoding):
    open_backend(lm).check(Setup(SimpleNamespace(agent=None), decoding={"until": [], **decoding}))


def texts(lm, requests):
    return [reply.text for reply in replies(lm, requests)]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_context_is_reused_wherever_that_changes_no_logit(architecture):
    import torch

    lm, seen = tiny(architecture), []

    def watch(ids, scores):
        seen.append(scores[0].clone())
        return scores

    context = CODE[:600]
    requests = questions({"until": [], "logits_processor": [watch]}, context)
    turn = replace(requests[0], messages=[{"role": "user", "content": f"Look: {context}"}], group=None, unshared=0)
    later = [*turn.messages, {"role": "assistant", "content": "Which?"}, {"role": "user", "content": "All."}]
    requests += [replace(turn, continues=True), replace(turn, messages=later, continues=True)]
    together, logits = replies(lm, requests), torch.stack(seen)
    seen.clear()
    alone = texts(lm, [replace(request, group=None, continues=False) for request in requests])
    assert [reply.text for reply in together] == alone and logits.allclose(torch.stack(seen), atol=1e-3)
    assert not logits[0].allclose(logits[4], atol=1e-5)  # The question matters.
    is_reused = architecture not in NOT_REUSED
    shares = [reply.usage["cached_tokens"] / reply.usage["prompt_tokens"] for reply in together]
    assert [share > 0.7 for share in shares] == [False, is_reused, is_reused, False, is_reused]


@pytest.mark.parametrize(("architecture", "is_cut_back"), [("plain", True), ("sliding", False)])
def test_a_prompt_that_leaves_the_kept_context_early_gets_its_own_reply(architecture, is_cut_back):
    lm, requests = tiny(architecture), [questions()[0], *questions(context=CODE[:1000] + CODE)[:2]]
    made = replies(lm, requests)
    assert [reply.text for reply in made] == texts(lm, [replace(request, group=None) for request in requests])
    assert [bool(reply.usage["cached_tokens"]) for reply in made] == [False, is_cut_back, True]


def test_a_growing_layer_holds_what_the_stock_one_does_and_copies_only_when_it_is_full():
    import torch
    from transformers.cache_utils import DynamicLayer

    from lm_eval_longcode.backends.kv_cache import SPARE_TOKENS, GrowingLayer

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


@pytest.mark.parametrize("batch_size", [1, 3])
def test_a_long_prompt_is_read_in_chunks_and_a_batch_changes_no_reply(monkeypatch, batch_size):
    lm, sizes, requests = tiny("shared kv"), [], questions(group=None)
    at_once = replies(lm, requests)
    monkeypatch.setattr("lm_eval_longcode.backends.kv_cache.MAX_MASK_CELLS", 200**2)
    lm.batch_size_per_gpu = batch_size
    lm.model.model.embed_tokens.register_forward_hook(lambda module, inputs, output: sizes.append(output.shape[1]))
    assert texts(lm, requests) == [reply.text for reply in at_once]
    assert max(sizes) == 256 < at_once[0].sent_tokens / 3


@pytest.mark.parametrize(
    "setting", [{"cache_implementation": "static"}, {"cache_implementation": "dynamic"}, {"prefill_chunk_size": 100}]
)
def test_a_cache_setting_changes_no_reply(setting):
    lm = tiny()
    checked(lm, **setting)
    with_setting = replies(lm, questions({"until": [], **setting}))
    assert [reply.text for reply in with_setting] == texts(lm, questions())
    assert bool(with_setting[1].usage["cached_tokens"]) == ("static" not in setting.values())


def test_greedy_replies_are_the_harnesss_own_whatever_the_models_configuration_and_mode():
    from lm_eval.api.instance import Instance

    lm, (request, *_) = tiny(attention_dropout=0.5), questions()
    (greedy,) = replies(lm, [request])
    stock = Instance("generate_until", {}, (lm.apply_chat_template(request.messages), {"max_gen_toks": 4}), 0)
    assert lm.generate_until([stock], disable_tqdm=True) == [greedy.text]
    lm.model.generation_config.update(do_sample=True, temperature=2.0, repetition_penalty=0.01, max_new_tokens=2)
    lm.model.train()
    assert replies(lm, [request]) == [greedy] and greedy.usage["completion_tokens"] == 4 and lm.model.training
    assert replies(lm, questions({"until": [], "repetition_penalty": 0.01})[:1]) != [greedy]


def test_each_draw_is_new_and_none_depends_on_what_was_asked_before():
    import torch

    lm, sampling = tiny(), {"until": [], "temperature": 1.5}
    before = torch.get_rng_state()
    first, second = (texts(lm, questions(sampling, draw=draw)) for draw in (0, 1))
    assert not set(first) & set(second) and texts(lm, questions(sampling)[2:]) == first[2:]
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("is_number", [False, True])
def test_marks_of_reasoning_are_read_and_stops_apply_after_them(monkeypatch, is_number):
    import torch

    lm = tiny()
    lm.tokenizer.add_special_tokens({"additional_special_tokens": ["<|mark|>", "<|done|>"]})
    lm.think_end_token = lm.tokenizer.encode("<|done|>")[0] if is_number else "<|done|>"
    made = torch.tensor([[*lm.tokenizer.encode("Hm; so<|done|> <|mark|>Yes; no"), lm.eot_token_id]])
    monkeypatch.setattr(lm.model, "generate", lambda input_ids, **_: torch.cat([input_ids, made], dim=1))
    (reply,) = replies(lm, [Request([{"role": "user", "content": "Well?"}], 50, {"until": [";"]})])
    assert (reply.reasoning, reply.text, reply.finish_reason) == ("Hm; so", "<|mark|>Yes", "stop")


def test_a_tokenizer_that_keeps_special_tokens_only_as_raw_pieces_gives_plain_text():
    """Mistral's SentencePiece tokenizers do so."""
    lm, requests = tiny(), questions()
    expected, decode = texts(lm, requests), lm.tokenizer.decode

    def in_pieces(ids, skip_special_tokens=False):
        return decode(ids) if skip_special_tokens else "▁" + decode(ids).replace(" ", "▁")

    lm.tokenizer.decode, lm.tokenizer.batch_decode = in_pieces, lambda rows: list(map(in_pieces, rows))
    checked(lm)
    assert texts(lm, requests) == expected


def test_running_out_of_memory_costs_that_sample_alone():
    import torch

    lm, sizes = tiny(), [2**50]

    def allocate(module, inputs, output):
        torch.empty(sizes.pop() if sizes and output.shape[1] > 200 else 0)

    lm.model.model.embed_tokens.register_forward_hook(allocate)
    assert [reply.failure for reply in replies(lm, questions())] == ["error", None, None]


@pytest.mark.parametrize("setting", [{"temprature": 0.5}, {"cache_implementation": "none"}, {"num_beams": "two"}])
def test_a_setting_that_transformers_fails_on_is_refused_before_the_first_request(setting):
    with pytest.raises(LongcodeError, match=next(iter(setting))):
        checked(tiny(), **setting)


def test_the_multimodal_backend_and_a_tokenizer_that_loses_white_space_are_refused():
    from tokenizers import pre_tokenizers

    lm = tiny()
    lm.MULTIMODAL = True
    with pytest.raises(LongcodeError, match="--model hf"):
        checked(lm)
    lm.MULTIMODAL, lm.tokenizer.backend_tokenizer.pre_tokenizer = False, pre_tokenizers.Metaspace()
    with pytest.raises(LongcodeError, match=r"deff\(n\)"):
        checked(lm)


def test_a_run_past_the_trained_window_says_so_unless_the_model_was_extended(lm_eval, tmp_path):
    folder = save_tiny(tmp_path / "model", max_position_embeddings=128)
    options = json.dumps({"dataset": str(STORED / "format_2/recipe"), "context": "none"})
    for model_args, extended in [({"max_position_embeddings": 1024}, None), ({"rope_parameters": YARN}, 1024)]:
        model = ["--model_args", json.dumps({"pretrained": str(folder), "max_length": 1024, **model_args})]
        more = ["--metadata", options, "--gen_kwargs", "max_gen_toks=2", "--device", "cpu"]
        run = lm_eval("--tasks", "codeladder_find", "--model", "hf", *model, *more)
        facts, (doc,) = run.facts("codeladder_find"), run.docs.values()
        assert (facts["trained_window"], facts["extended_window"]) == (128, extended)
        assert doc["past_trained_window"] == (extended is None)


CHANGES = {
    "the last weight": lambda lm: lm.model.model.embed_tokens.weight.data[-1, -1].mul_(1 + 2**-20),
    "every other sign": lambda lm: lm.model.lm_head.weight.data[:, 1::2].neg_(),
    "every sign": lambda lm: lm.model.lm_head.weight.data.neg_(),
    "the order of rows": lambda lm: (weight := lm.model.lm_head.weight.data).copy_(weight.roll(128, 0)),
    "the configuration": lambda lm: setattr(lm.model.config, "rms_norm_eps", 0.1),
    "the end tokens": lambda lm: setattr(lm.model.generation_config, "eos_token_id", 7),
    "the tokenizer": lambda lm: lm.tokenizer.add_tokens(["depth"]),
    "the template": lambda lm: setattr(lm.tokenizer, "chat_template", "{{ messages }}"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_makes_another_model_and_use_does_not(change):
    lm = tiny()
    first = open_backend(lm).identity()
    replies(lm, questions()[:1])
    lm.tok_batch_encode(["a", "b c"])
    assert open_backend(lm).identity() == first == open_backend(tiny()).identity()
    CHANGES[change](lm)
    assert open_backend(lm).identity() != first


def test_the_state_of_an_adapter_makes_another_model():
    import peft

    lm, lora = tiny(), peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False)
    lm._model = peft.get_peft_model(lm.model, lora)
    lm.model.add_adapter("other", lora)
    seen = [open_backend(lm).model_fingerprint]
    with lm.model.disable_adapter():
        seen.append(open_backend(lm).model_fingerprint)
    with peft.helpers.rescale_adapter_scale(lm.model, 0.5):
        seen.append(open_backend(lm).model_fingerprint)
    assert open_backend(lm).model_fingerprint == seen[0]
    lm.model.set_adapter("other")
    assert len({*seen, open_backend(lm).model_fingerprint}) == 4


def test_offloaded_weights_count_too():
    from accelerate import cpu_offload
    from lm_eval.models.huggingface import HFLM

    def fingerprint(factor):
        lm = HFLM(tiny_model(), tokenizer=tiny_tokenizer())
        lm.model.lm_head.weight.data[-1] *= factor
        cpu_offload(lm.model, execution_device="cpu")
        assert lm.model.lm_head.weight.is_meta
        return open_backend(lm).model_fingerprint

    assert fingerprint(1) == fingerprint(1) != fingerprint(2)
