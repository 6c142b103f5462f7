"""Scoring targets, on tiny models with random weights, against a plain forward pass."""

import json
import math
from dataclasses import replace
from statistics import fmean
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lm_eval_longcode.backends.likelihood import TokenScore, check_tokenizer, tokenize
from lm_eval_longcode.core.exchange import Request
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.errors import LongcodeError
from tests.support import STORED
from tests.support.tiny_models import ARCHITECTURES, CODE, plain_scores, replies, save_tiny, tiny, tiny_tokenizer

PROBES = "def step_7(größe, depth=49): ...\nresult = bakilo(...)\nx = '🙂🙂' + step_12(...)"
TARGETS = ["größe, depth=49", "bakilo", "🙂🙂", "tep_1"]
SPANS = tuple((PROBES.index(target), PROBES.index(target) + len(target)) for target in TARGETS)
REQUEST = Request([{"role": "user", "content": CODE}], 1, templated=False, continuation=PROBES, targets=SPANS)
RECIPE = str(STORED / "format_3/recipe")


def codereach(limit=1, **options):
    metadata = json.dumps({"dataset": RECIPE, "lengths": "4k"} | options)
    return ["--tasks", "codereach", "--limit", limit, "--metadata", metadata]


REACH = codereach()


def expected_of(lm, model=None):
    return plain_scores(model or lm.model, lm.tokenizer, CODE, PROBES, SPANS)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_hf_gives_the_bits_of_a_plain_pass_and_reads_in_chunks_where_that_is_exact(architecture, monkeypatch):
    lm, rows, sizes = tiny(architecture), [], []
    expected = expected_of(lm)
    lm.model.get_output_embeddings().register_forward_hook(lambda _, __, output: rows.append(output.shape[1]))
    assert replies(lm, [REQUEST])[0].targets == expected and sum(rows) < 40
    monkeypatch.setattr("lm_eval_longcode.backends.kv_cache.MAX_MASK_CELLS", 16)
    monkeypatch.setattr("lm_eval_longcode.backends.kv_cache.MIN_CHUNK_TOKENS", 97)
    lm.model.get_input_embeddings().register_forward_hook(lambda _, __, output: sizes.append(output.shape[1]))
    assert replies(lm, [REQUEST])[0].targets == expected
    if architecture == "plain":  # Its first chunk needs no mask, and so is three times as long.
        assert sizes.count(291) == 1
        sizes.remove(291)
    assert (max(sizes) > 128) == (architecture in ("state in modules", "sparse", "dynamic rope"))


@pytest.mark.parametrize("has_cache", [False, True])
def test_a_model_may_return_no_cache_and_take_only_a_number_of_logits(has_cache, monkeypatch):
    lm = tiny()
    expected, stock = expected_of(lm), lm.model.forward

    def forward(input_ids, cache=None, use_cache=None, logits_to_keep: int = 0):
        given = {"past_key_values": cache} if has_cache else {}
        output = stock(input_ids, use_cache=use_cache and has_cache, **given)
        output.logits = output.logits[:, -logits_to_keep:]
        return output

    lm.model.forward = forward
    monkeypatch.setattr("lm_eval_longcode.backends.kv_cache.MAX_MASK_CELLS", 16)
    assert replies(lm, [REQUEST])[0].targets == expected


def test_a_subclass_that_changes_the_logits_is_scored_by_them():
    lm = tiny()
    stock_class = type(lm)
    lm.__class__ = type("Steered", (stock_class,), {"_model_call": lambda *given: 2 * stock_class._model_call(*given)})
    expected = expected_of(lm, lambda ids: SimpleNamespace(logits=2 * lm.model(ids).logits))
    assert replies(lm, [REQUEST])[0].targets == expected != expected_of(lm)


def test_a_model_in_training_is_scored_in_evaluation_mode_and_left_as_it_was():
    lm = tiny(attention_dropout=0.5)
    expected = expected_of(lm)
    lm.model.train().model.norm.eval()
    modes = [module.training for module in lm.model.modules()]
    assert replies(lm, [REQUEST])[0].targets == expected
    assert [module.training for module in lm.model.modules()] == modes


def test_samples_with_one_text_share_a_pass_and_none_depends_on_the_others():
    lm, passes = tiny(), []
    twin = [{"role": "user", "content": CODE.replace("step_7", "step_8")}]
    requests = [
        replace(REQUEST, targets=SPANS[2:]),
        replace(REQUEST, messages=twin),
        replace(REQUEST, targets=SPANS[:3]),
    ]
    alone = [replies(lm, [request])[0] for request in requests]
    lm.model.register_forward_hook(lambda *_: passes.append(1))
    together = replies(lm, requests)
    assert len(passes) == 2
    for one, other in zip(alone, together, strict=True):
        assert [target["bits"] for target in one.targets] == pytest.approx([t["bits"] for t in other.targets], abs=1e-3)
    tokens = len(lm.tokenizer.encode(CODE + PROBES))
    assert [reply.usage.get("prompt_tokens") for reply in together] == [tokens, tokens, None]


def test_a_text_is_never_cut_a_tie_is_not_greedy_and_a_score_is_never_nan():
    lm = tiny()
    lm._max_length = len(lm.tokenizer.encode(CODE + PROBES))
    assert replies(lm, [REQUEST])[0].failure == "too_long"
    lm._max_length += 1
    lm.model.lm_head.weight.data.zero_()
    assert [target["is_greedy"] for target in replies(lm, [REQUEST])[0].targets] == [False] * 4
    assert [TokenScore.among(-1.0, others).is_greedy for others in ([], [-2.0], [-1.0])] == [True, True, False]
    lm.model.lm_head.weight.data[0] = math.nan
    assert replies(lm, [REQUEST])[0].failure == "error"


def test_a_start_token_is_read_an_end_token_is_not_and_trimmed_offsets_change_nothing():
    from tokenizers.processors import RobertaProcessing

    tokenizer = tiny_tokenizer()
    plain = tokenize(REQUEST, tokenizer, add_special_tokens=True)
    tokenizer.backend_tokenizer.post_processor = RobertaProcessing(("</s>", 1), ("<s>", 0), True, False)
    assert tokenize(REQUEST, tokenizer, add_special_tokens=False) == plain
    marked = tokenize(REQUEST, tokenizer, add_special_tokens=True)
    assert marked.ids == [0, *plain.ids] and marked.positions == [position + 1 for position in plain.positions]
    assert [target.bytes for target in marked.targets] == [target.bytes for target in plain.targets]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.text("ab d\n(=ö🙂", min_size=1, max_size=9), min_size=3, max_size=3))
def test_a_tokenizer_without_offsets_gives_the_same_targets(parts):
    tokenizer, span = tiny_tokenizer(), (len(parts[0]), len(parts[0] + parts[1]))
    like_mistrals = SimpleNamespace(is_fast=True, encode=tokenizer.encode, decode=tokenizer.decode)
    request = replace(REQUEST, continuation="".join(parts), targets=(span,))
    check_tokenizer(like_mistrals, "")
    assert tokenize(request, like_mistrals, True) == tokenize(request, tokenizer, True)


def test_a_tokenizer_that_loses_text_is_refused():
    tokenizer = tiny_tokenizer()
    lossy = SimpleNamespace(encode=tokenizer.encode, decode=lambda ids, **more: tokenizer.decode(ids).upper())
    for wrong in (None, lossy):
        with pytest.raises(LongcodeError, match="the advice"):
            check_tokenizer(wrong, "the advice")


def test_a_longer_text_before_it_does_not_change_a_score_under_dynamic_rope():
    lm = tiny("dynamic rope")
    expected = expected_of(lm)
    longer = replace(REQUEST, messages=[{"role": "user", "content": CODE * 2}])
    assert replies(lm, [longer, replace(REQUEST, targets=SPANS[:1])])[1].targets == expected[:1]


@pytest.mark.parametrize("adapter", ["LoraConfig", "PromptTuningConfig"])
def test_an_adapter_is_applied(adapter, monkeypatch):
    import peft

    lm = tiny()
    config = {"init_lora_weights": False} if adapter == "LoraConfig" else {"num_virtual_tokens": 5}
    lm._model = peft.get_peft_model(lm.model, getattr(peft, adapter)(task_type="CAUSAL_LM", **config)).eval()
    expected = expected_of(lm, lambda ids: SimpleNamespace(logits=lm.model(input_ids=ids).logits[:, -ids.shape[1] :]))
    monkeypatch.setattr("lm_eval_longcode.backends.kv_cache.MAX_MASK_CELLS", 16)
    assert replies(lm, [REQUEST])[0].targets == expected


def test_a_run_has_the_plain_scores_resumes_and_never_answers_for_the_next_checkpoint(lm_eval, tmp_path, monkeypatch):
    lm, dataset, folder = tiny(), open_dataset(RECIPE), save_tiny(tmp_path / "model", max_position_embeddings=16384)
    model = ["--model", "hf", "--model_args", f"pretrained={folder}", "--device", "cpu"]
    arguments = [*REACH, *model, "--use_cache", tmp_path / "cache"]
    run = lm_eval(*arguments)
    (doc,) = (doc for doc in run.docs.values() if doc["kind"] == "call")
    sample = dataset.load(next(entry for entry in dataset.entries("call") if entry.id == doc["id"]))
    spans = [(probe.start, probe.end) for probe in sample.probes]
    true, twin = (
        plain_scores(lm.model, lm.tokenizer, text, sample.question, spans) for text in (sample.context, sample.twin)
    )
    assert [{name: probe[name] for name in true[0]} for probe in doc["probes"]] == true
    gain = fmean(other["bits"].expected - one["bits"].expected for one, other in zip(true, twin, strict=True))
    assert run.value("codereach_call", "gain") == pytest.approx(gain, abs=1e-3)
    with monkeypatch.context() as patch:
        patch.delattr("lm_eval_longcode.backends.hf.HfBackend._score_reading")
        assert lm_eval(*arguments, "--seed", 7, "--gen_kwargs", "temperature=0.7").docs == run.docs
    save_tiny(folder, max_position_embeddings=16384, rms_norm_eps=1.0)
    assert lm_eval(*arguments).value("codereach_call", "gain") != pytest.approx(gain, abs=1e-3)
    assert lm_eval(*codereach(context="none"), *model).value("codereach", "gain") == 0
