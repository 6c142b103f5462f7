"""The vllm backend over a recording stand-in, and a backend that we do not know."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends import open_backend
from lm_eval_longcode.core.exchange import Request
from lm_eval_longcode.errors import LongcodeError
from tests.backends.test_likelihood import PROBES, REACH, REQUEST, SPANS
from tests.support import STORED
from tests.support.tiny_models import CODE, plain_scores, questions, replies, save_tiny, tiny_model, tiny_tokenizer
from tests.support.vllm_stand_in import StandIn

TASK = "codeladder_find"
SETUP = Setup(SimpleNamespace(agent=None), decoding={"until": []})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def vllm(monkeypatch):
    return StandIn(monkeypatch, tiny_tokenizer())


def load(folder, **arguments):
    from lm_eval.models.vllm_causallms import VLLM

    return VLLM(str(folder), **{"batch_size": 1} | arguments)


def on_vllm(folder, tasks=TASK, context="none", **model_args):
    options = json.dumps({"dataset": str(STORED / "format_2/recipe"), "context": context})
    model = json.dumps({"pretrained": str(folder)} | model_args)
    return ["--tasks", tasks, "--metadata", options, "--model", "vllm", "--model_args", model]


@pytest.mark.parametrize("is_hybrid", [False, True])
def test_the_bare_command_sends_whole_greedy_prompts_in_one_call_and_reads_their_context_once(
    lm_eval, vllm, folder, is_hybrid
):
    vllm.is_hybrid = is_hybrid
    run = lm_eval(*on_vllm(folder, "codeladder", "full", max_model_len=32768))
    (engine,) = vllm.engines
    ((context, *prompts),) = engine.calls
    texts = [vllm.tokenizer.decode(ids) for ids, _ in prompts]
    assert len(texts) == 4 and all(text.startswith("<s>user\n") and text.endswith("<s>assistant") for text in texts)
    assert all(any(doc["question"] in text for text in texts) for doc in run.docs.values())
    assert {(settings.temperature, settings.seed) for _, settings in vllm.requests} == {(0, None)}
    assert engine.read < 1.3 * len(context[0])
    usage = [doc["usage"] for doc in run.docs.values()]
    assert sum(one["prompt_tokens"] - one.get("cached_tokens", 0) for one in usage) == pytest.approx(
        engine.read, abs=16
    )
    facts = run.facts(TASK)
    assert (facts["sent"], facts["sampled"], facts["window"]) == ({"temperature": 0}, False, 32768)


def test_replicas_are_built_once_and_each_context_and_episode_stays_on_one(vllm, folder):
    vllm.answer = lambda ids: str(len(ids))
    backend = open_backend(load(folder, data_parallel_size=3))
    requests = [request for number in range(6) for request in questions(context=f"# {number}\n{CODE}")]
    made = dict(backend.generate(requests))
    assert [int(made[index].text) for index in range(18)] == [made[index].sent_tokens for index in range(18)]
    assert [engine.read for engine in vllm.engines] == [pytest.approx(2.2 * made[0].sent_tokens, rel=0.1)] * 3
    turns = [Request([{"role": "user", "content": f"{number} {CODE}"}], 4, continues=True) for number in range(5)]
    list(backend.generate(turns))
    more = [{"role": "assistant", "content": "Which?"}, {"role": "user", "content": "All."}]
    later = dict(backend.generate([replace(turn, messages=turn.messages + more) for turn in turns[:0:-1]]))
    assert all(reply.usage["cached_tokens"] > 0.9 * reply.sent_tokens for reply in later.values())
    backend.close()
    assert len(vllm.engines) == 3 and not vllm.has_ray


def test_it_samples_as_asked_and_each_seed_is_new(lm_eval, vllm, folder, tmp_path):
    for seed in (1, 2, 1):
        sampling = ["--gen_kwargs", "temperature=0.7,top_p=0.9", "--seed", seed]
        run = lm_eval(*on_vllm(folder), "--use_cache", tmp_path / "cache", *sampling)
    first, second = (settings for _, settings in vllm.requests)
    assert (first.temperature, first.top_p) == (0.7, 0.9) and first.seed != second.seed
    assert run.facts(TASK)["sent"] == {"temperature": 0.7, "top_p": 0.9, "seed": 1}


@pytest.mark.parametrize(
    ("model_args", "mode", "recorded"),
    [
        ({}, "default", None),
        ({"enable_thinking": False}, "False", False),
        ({"chat_template_args": {"enable_thinking": False}}, "False", False),
    ],
)
def test_enable_thinking_keeps_the_templates_default_or_obeys(lm_eval, vllm, folder, model_args, mode, recorded):
    vllm.tokenizer.chat_template = "{{ messages[0].content }} mode={{ enable_thinking | default('default') }}"
    run = lm_eval(*on_vllm(folder, **model_args))
    assert vllm.tokenizer.decode(vllm.requests[0][0]).endswith(f"mode={mode}")
    assert run.facts(TASK)["enable_thinking"] is recorded


def test_a_chat_format_in_code_is_applied_as_tokens_or_stops_the_run(vllm, folder):
    tokenizer = vllm.tokenizer

    class InCode:
        """Like Mistral's: it has no template, and no text gives its control tokens."""

        eos_token_id = pad_token_id = 1
        bos_token_id, pad_token, decode = 0, "</s>", tokenizer.decode

        def apply_chat_template(self, messages, tokenize=True, **_):
            assert tokenize
            return [3, *tokenizer.encode(messages[0]["content"]), 4]

    vllm.tokenizer = InCode()
    replies(load(folder), [Request([{"role": "user", "content": "Well?"}], 4)])
    assert vllm.requests[0][0] == [3, *tokenizer.encode("Well?"), 4]
    vllm.tokenizer, tokenizer.chat_template, vllm.tokenizer_mode = tokenizer, None, "kimi_k3"
    with pytest.raises(LongcodeError, match="kimi_k3"):
        open_backend(load(folder)).check(SETUP)


def test_it_takes_the_window_that_the_engine_fitted_and_refuses_an_unknown_setting(vllm, folder, monkeypatch):
    backend = open_backend(load(folder, max_model_len=-1))
    assert backend.window == 7000
    monkeypatch.setattr(
        "vllm.SamplingParams",
        lambda max_tokens, stop, temperature, skip_special_tokens, spaces_between_special_tokens: None,
    )
    backend.check(SETUP)
    with pytest.raises(LongcodeError, match="temprature"):
        backend.check(replace(SETUP, decoding={"temprature": 0.5}))


@pytest.mark.parametrize("version", ["0.32.0", "0.36.0"])
@pytest.mark.parametrize(("is_hybrid", "replicas"), [(False, 1), (True, 2)])
def test_each_text_is_read_once_and_its_context_needs_no_logits(monkeypatch, folder, version, is_hybrid, replicas):
    import torch

    vllm, model = StandIn(monkeypatch, tiny_tokenizer(), version), tiny_model()

    @torch.no_grad()
    def logprobs(ids):
        rows = model(torch.tensor([ids[:-1]])).logits[0].log_softmax(-1)
        return list(zip(rows[range(len(rows)), ids[1:]].tolist(), rows.amax(-1).tolist(), strict=True))

    vllm.logprobs, vllm.is_hybrid = logprobs, is_hybrid
    backend, texts = open_backend(load(folder, data_parallel_size=replicas)), [CODE, f"# Twin\n{CODE}"]
    requests = [replace(REQUEST, messages=[{"role": "user", "content": text}]) for text in texts]
    expected = {n: plain_scores(model, vllm.tokenizer, text, PROBES, SPANS) for n, text in enumerate(texts)}
    made = dict(backend.generate(requests))
    assert {index: reply.targets for index, reply in made.items()} == expected
    tokens = sum(reply.sent_tokens for reply in made.values())
    assert sum(engine.read for engine in vllm.engines) < 1.05 * tokens
    assert sum(engine.logit_rows for engine in vllm.engines) < 0.1 * tokens
    # The prefix cache now holds the targets too.
    assert {index: reply.targets for index, reply in backend.generate(requests)} == expected


@pytest.mark.parametrize("logprob", [-9999.0, 3.0, float("nan")])
def test_what_is_no_log_probability_gives_no_score(vllm, folder, logprob):
    vllm.logprobs = lambda ids: [(logprob, -1.0)] * (len(ids) - 1)
    assert replies(load(folder), [REQUEST])[0].failure == "error"


def test_settings_that_give_wrong_scores_are_refused(lm_eval, monkeypatch, folder, tmp_path):
    vllm = StandIn(monkeypatch, tiny_tokenizer(), "0.36.0")
    with pytest.raises(LongcodeError, match="kv_sharing_fast_prefill"):
        lm_eval(*REACH, "--model", "vllm", "--model_args", f"pretrained={folder},kv_sharing_fast_prefill=True")
    (tmp_path / "adapter_config.json").write_text('{"target_modules": ["q_proj", "lm_head"]}')
    with pytest.raises(LongcodeError, match="enable_lora_embedding_modules"):
        open_backend(load(folder, lora_local_path=str(tmp_path))).check(SETUP)
    enabled = open_backend(load(folder, lora_local_path=str(tmp_path), enable_lora_embedding_modules=True))
    enabled.check(SETUP)
    with pytest.raises(LongcodeError, match="lm_head"):
        enabled.check_likelihood(SETUP)
    assert not vllm.requests


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "chat_template.jinja", "adapter/weights.bin"])
def test_any_changed_file_makes_another_model_though_its_size_and_date_stay(vllm, folder, tmp_path, file):
    copied = shutil.copytree(folder, tmp_path / "model")
    (copied / "adapter").mkdir()
    (copied / "adapter/weights.bin").write_text("one")

    def identity(**more):
        arguments = {"lora_local_path": str(copied / "adapter")} | more
        return open_backend(load(copied, **arguments), arguments).identity()

    first = identity()
    (copied / "cache_rank0.db").touch()
    assert identity(max_model_len=99, gpu_memory_utilization=0.5) == first != identity(quantization="fp8")
    shutil.copy2(copied / file, tmp_path / "next")
    shutil.copy2(tmp_path / "next", copied / file)
    assert identity() != first


def test_weights_that_the_users_code_puts_into_an_engine_make_another_model(vllm, folder):
    lm = load(folder)
    first = open_backend(lm).identity()
    assert open_backend(lm).identity() == first
    vllm.logprobs = lambda ids: [(-1.1, -1.0)] * (len(ids) - 1)
    assert open_backend(lm).identity() != first


def test_an_unknown_backend_runs_if_it_counts_tokens(monkeypatch):
    from lm_eval.models.dummy import DummyLM

    lm, asked = DummyLM(), []
    monkeypatch.setattr(DummyLM, "generate_until", lambda _, batch, **__: asked.extend(batch) or ["Yes."])
    monkeypatch.setattr(DummyLM, "tokenizer", None, raising=False)
    with pytest.raises(LongcodeError, match="max_length"):
        open_backend(lm).check(SETUP)
    lm.max_length, lm.tok_encode = 1000, lambda text: [0] * (len(text) // 2)
    open_backend(lm).check(SETUP)
    short, long = replies(lm, [Request([{"role": "user", "content": text}], 9) for text in ("Well?", CODE * 2)])
    ((prompt, settings),) = (instance.args for instance in asked)
    assert (short.text, long.failure) == ("Yes.", "too_long")
    assert prompt == "Well?\n" and settings == {"temperature": 0, "do_sample": False, "max_gen_toks": 9}


def test_sglangs_identity_holds_its_quantization_and_files(tmp_path):
    def identity(**arguments):
        return open_backend(SimpleNamespace(model_args={"model_path": str(tmp_path), **arguments})).identity()

    (tmp_path / "config.json").write_text("one")
    first = identity()
    assert identity(quantization=None, tp_size=2) == first != identity(quantization="fp8")
    (tmp_path / "config.json").write_text("another")
    assert identity() != first
