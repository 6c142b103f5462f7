"""Ordinary settings of the hf backend work, or are refused with the fix. On tiny models with random weights."""

import json
from types import SimpleNamespace

import pytest

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends import kv_cache, open_backend
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness import hooks
from tests.backends.test_hf import questions, replies, tiny

pytestmark = pytest.mark.network
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128, "rope_theta": 1e4}


def checked(lm, **decoding):
    open_backend(lm).check(Setup(SimpleNamespace(agent=None), decoding={"until": [], **decoding}))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A saved model with 128 positions."""
    path = tmp_path_factory.mktemp("tiny")
    lm = tiny("Mistral", max_position_embeddings=128, sliding_window=None)
    lm.model.save_pretrained(path)
    lm.tokenizer.save_pretrained(path)
    return path


def loaded(folder, **model_args):
    from lm_eval.models.huggingface import HFLM

    hooks.install()
    return HFLM.create_from_arg_obj({"pretrained": str(folder), "device": "cpu", **model_args})


@pytest.mark.parametrize(
    "setting", [{"cache_implementation": "static"}, {"cache_implementation": "dynamic"}, {"prefill_chunk_size": 100}]
)
def test_a_cache_setting_changes_no_reply(setting):
    lm = tiny()
    checked(lm, **setting)
    with_setting = replies(lm, questions({"until": [], **setting}))
    assert [reply.text for reply in with_setting] == [reply.text for reply in replies(lm, questions())]
    assert bool(with_setting[1].usage["cached_tokens"]) == ("static" not in setting.values())


@pytest.mark.parametrize("setting", [{"temprature": 0.5}, {"cache_implementation": "none"}, {"num_beams": "two"}])
def test_a_setting_that_transformers_fails_on_is_refused_before_the_first_request(setting):
    with pytest.raises(LongcodeError, match=f"fails with the gen_kwargs {next(iter(setting))} .*remove"):
        checked(tiny(), **setting)


def test_a_sliding_window_model_reads_a_long_prompt_in_chunks(monkeypatch):
    lm, sizes = tiny("Mistral", sliding_window=64), []
    (at_once,) = replies(lm, questions()[:1])
    monkeypatch.setattr(kv_cache, "MAX_MASK_CELLS", 200**2)
    monkeypatch.setattr(kv_cache, "MIN_CHUNK_TOKENS", 10)
    lm.model.model.embed_tokens.register_forward_hook(lambda module, inputs, output: sizes.append(output.shape[1]))
    assert replies(lm, questions()[:1]) == [at_once]
    assert max(sizes) * at_once.usage["prompt_tokens"] <= 200**2


def test_running_out_of_memory_costs_that_sample_alone():
    import torch

    lm, calls = tiny(), []

    def allocate(*_):
        calls.append(1)
        torch.empty(2**50 if len(calls) == 1 else 0)

    lm.model.register_forward_pre_hook(allocate)
    first, *others = replies(lm, questions())
    assert first.failure == "error" and "ran out of memory" in first.detail and "prefill_chunk_size" in first.detail
    assert [reply.failure for reply in others] == [None, None]


def test_the_multimodal_backend_is_refused_with_the_fix():
    lm = tiny()
    lm.MULTIMODAL = True
    with pytest.raises(LongcodeError, match="Use --model hf"):
        checked(lm)


def test_a_run_past_the_trained_window_says_so_unless_the_model_was_extended(lm_eval, folder):
    def run(**model_args):
        arguments = json.dumps({"pretrained": str(folder), "max_length": 512, **model_args})
        options = ["--metadata", '{"context": "none"}', "--gen_kwargs", "max_gen_toks=2", "--device", "cpu"]
        return lm_eval(
            "--tasks", "longcodeu_dra_t2", "--limit", 1, "--model", "hf", "--model_args", arguments, *options
        )

    for model_args, extended in [({"max_position_embeddings": 512}, None), ({"rope_parameters": YARN}, 512)]:
        done = run(**model_args)
        facts, (doc,) = done.facts("longcodeu_dra_t2"), done.docs.values()
        assert (facts["trained_window"], facts["extended_window"]) == (128, extended)
        assert doc["past_trained_window"] == ("trained window of 128" in done.printed) == (extended is None)


def test_a_changed_configuration_is_another_model_to_the_reply_cache(folder):
    plain = open_backend(loaded(folder)).identity()
    assert open_backend(loaded(folder, max_position_embeddings=512, max_length=99)).identity() == plain
    assert open_backend(loaded(folder, sliding_window=16)).identity() != plain


def test_a_tokenizer_that_loses_white_space_stops_the_run():
    from tokenizers import pre_tokenizers

    lm = tiny()
    checked(lm)
    lm.tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    with pytest.raises(LongcodeError, match=r"loses the white space of code.*deff\(n\).*sanity_checks=warn"):
        checked(lm)
