"""The vllm backend over a recording stand-in, and a backend that we do not know, through the real harness."""

import json
import shutil
from types import SimpleNamespace

import pytest

from lm_eval_longcode.backends import open_backend
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness import compat
from lm_eval_longcode.suites.tasks import task_name
from tests.support import STORED
from tests.support.model_server import SMALL_MODEL, samples_of
from tests.support.runs import Run
from tests.support.vllm_stand_in import StandIn

pytestmark = pytest.mark.network
TASK = "longcodeu_dra_t2"
NO_CONTEXT = ["--metadata", '{"context": "none"}']


@pytest.fixture
def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(SMALL_MODEL)


@pytest.fixture
def vllm(monkeypatch, tokenizer):
    return StandIn(monkeypatch, tokenizer)


def on_vllm(**model_args):
    return ["--model", "vllm", "--model_args", json.dumps({"pretrained": SMALL_MODEL} | model_args)]


def test_vllm_gets_whole_prompts_and_greedy_settings_in_one_call(lm_eval, vllm, tokenizer):
    samples = samples_of(["dra_t1", "dra_t2", "cu_p", "cu_sa", "cu_dfa", "sre_t1", "upstream_1hop"], 1)
    expected = {}
    for sample in samples:
        chat = [{"role": "user", "content": sample.prompt}]
        text = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        expected[tuple(tokenizer.encode(text))] = sample.reference
    vllm.answer, vllm.is_hybrid = lambda ids: expected[tuple(ids)], True
    tasks = ",".join(task_name(sample.entry.kind) for sample in samples)
    run = lm_eval("--tasks", tasks, "--limit", 1, *on_vllm(), "--batch_size", "auto")
    assert [doc["scores"]["score"] for doc in run.docs.values()] == [1] * 7 and len(vllm.calls) == 1
    assert {(settings.temperature, settings.seed) for _, settings in vllm.requests} == {(0, None)}
    facts = run.facts(TASK)
    assert (facts["sent"], facts["sampled"], facts["window"]) == ({"temperature": 0}, False, 8192)
    assert f"Tokens: {sum(map(len, expected)):,} in prompts, of which 0 were cached; 21 in replies." in run.printed
    assert "The prompt cache served 0 tokens" in run.printed and "prefix_cache_retention_interval=None" in run.printed


def test_vllm_samples_as_asked_and_each_seed_and_draw_is_new(lm_eval, vllm, tmp_path):
    arguments = ["--tasks", TASK, "--limit", 1, *NO_CONTEXT, *on_vllm(), "--use_cache", tmp_path / "cache"]
    for seed in (1, 2, 1):
        run = lm_eval(*arguments, "--gen_kwargs", "temperature=0.7,top_p=0.9", "--seed", seed)
    first, second = (settings for _, settings in vllm.requests)
    assert (first.temperature, first.top_p) == (0.7, 0.9) and first.seed != second.seed
    assert run.facts(TASK)["sent"] == {"temperature": 0.7, "top_p": 0.9, "seed": 1}


def test_what_an_older_version_sampled_on_vllm_is_never_greedy(lm_eval, command, vllm, tmp_path):
    """data/vllm_0883017 is a cache of two runs of that commit, with `temperature=0` and without, and the latter run."""
    stored = STORED / "vllm_0883017"
    shutil.copy(stored / "cache_rank0.db", tmp_path)
    arguments = ["--tasks", TASK, "--limit", 1, *NO_CONTEXT, *on_vllm(), "--use_cache", tmp_path / "cache"]
    vllm.answer = lambda ids: "fresh"
    runs = [lm_eval(*arguments), lm_eval(*arguments, "--gen_kwargs", "temperature=0")]
    assert [doc["reply"] for run in runs for doc in run.docs.values()] == ["fresh", "made at temperature 0"]
    code, printed = command("longcode", "rescore", stored / "run", "--out", tmp_path / "again")
    assert code == 0 and "was sampled at temperature 1.0" in printed
    assert Run(tmp_path / "again").facts(TASK)["temperature"] == 1


@pytest.mark.parametrize(
    ("model_args", "mode", "recorded"),
    [
        ({}, "default", None),
        ({"enable_thinking": False}, "False", False),
        ({"chat_template_args": {"enable_thinking": False}}, "False", False),
    ],
)
def test_enable_thinking_keeps_the_templates_default_and_obeys_both_ways(lm_eval, vllm, model_args, mode, recorded):
    vllm.tokenizer.chat_template = "{{ messages[0].content }} mode={{ enable_thinking | default('default') }}"
    run = lm_eval("--tasks", TASK, "--limit", 1, *NO_CONTEXT, *on_vllm(**model_args))
    assert vllm.tokenizer.decode(vllm.requests[0][0]).endswith(f"mode={mode}")
    assert run.facts(TASK)["enable_thinking"] is recorded


def test_a_chat_format_in_code_is_applied_as_tokens_or_stops_the_run(lm_eval, vllm, tokenizer):
    class InCode:
        """Like Mistral's: it has no template, and no text gives its control tokens."""

        eos_token_id = pad_token_id = 2
        bos_token_id, pad_token, decode = 1, "</s>", tokenizer.decode

        def apply_chat_template(self, messages, tokenize=True, **_):
            assert tokenize
            return [3, *tokenizer.encode(messages[0]["content"]), 4]

    arguments = ["--tasks", TASK, "--limit", 1, *NO_CONTEXT, *on_vllm()]
    vllm.tokenizer = InCode()
    assert lm_eval(*arguments).facts(TASK)["chat_template_applied"]
    ((ids, _),) = vllm.requests
    assert (ids[0], ids[-1]) == (3, 4) and tokenizer.decode(ids[1:-1]).endswith(samples_of(["dra_t2"], 1)[0].question)
    vllm.tokenizer, tokenizer.chat_template, vllm.tokenizer_mode = tokenizer, None, "kimi_k3"
    with pytest.raises(LongcodeError, match="has a chat format but no `chat_template`"):
        lm_eval(*arguments)


def test_an_unknown_backend_runs_if_it_counts_tokens(lm_eval, monkeypatch):
    from lm_eval.models.dummy import DummyLM

    short, _ = samples_of(["dra_t2"], 2)
    asked = []
    monkeypatch.setattr(DummyLM, "generate_until", lambda _, batch, **__: asked.extend(batch) or [short.reference])
    monkeypatch.setattr(DummyLM, "tokenizer", None, raising=False)
    arguments = ["--tasks", TASK, "--limit", 2, "--model", "dummy"]
    with pytest.raises(LongcodeError, match="might cut prompts unseen"):
        lm_eval(*arguments)
    monkeypatch.setattr(DummyLM, "max_length", 10_000, raising=False)
    monkeypatch.setattr(DummyLM, "tok_encode", lambda _, text: [0] * (len(text) // 4), raising=False)
    run = lm_eval(*arguments)
    assert [doc["status"] for doc in run.docs.values()] == ["ok", "too_long"] and run.value(TASK, "score") == 1
    ((prompt, settings),) = (instance.args for instance in asked)
    assert prompt == short.prompt and (settings["temperature"], settings["do_sample"]) == (0, False)


def test_a_change_in_the_harness_stops_the_run_and_is_named(monkeypatch):
    from lm_eval import evaluator

    def evaluate(lm, reqtype, task, doc):
        logged = {"doc": dict(doc)}
        return getattr(lm, reqtype), logged, task.process_results(doc, [])

    compat.check_harness.__wrapped__()
    monkeypatch.setattr(evaluator, "evaluate", evaluate)
    renamed = type("HuggingFace", (), {"__module__": "lm_eval.models.huggingface"})
    changes = {
        "docs are logged after scoring": compat.check_harness.__wrapped__,
        "dbdict": lambda: compat.cache_file(SimpleNamespace(cache_hook=SimpleNamespace())),
        "_aggregation_list": lambda: compat.add_metric(SimpleNamespace(), "score", sum),
        "the class HFLM": lambda: compat.family_of(renamed()),
        "_model_generate": lambda: compat.family_of(type("HFLM", (), {})()),
    }
    for name, use in changes.items():
        with pytest.raises(LongcodeError, match=f"{name}.*install lm-eval 0.4.13"):
            use()


def test_vllm_takes_the_window_that_the_engine_fitted_and_refuses_an_unknown_setting(lm_eval, vllm, monkeypatch):
    arguments = ["--tasks", TASK, "--limit", 1, *NO_CONTEXT, *on_vllm(max_model_len=-1)]
    run = lm_eval(*arguments)
    assert run.value(TASK, "coverage") == 1 and run.facts(TASK)["window"] == 7000
    monkeypatch.setattr(
        "vllm.SamplingParams",
        lambda max_tokens, stop, temperature, skip_special_tokens, spaces_between_special_tokens: None,
    )
    with pytest.raises(LongcodeError, match=r"vLLM refuses a setting.*temprature"):
        lm_eval(*arguments, "--gen_kwargs", "temprature=0.5")


def test_sglangs_identity_holds_its_quantization_and_weights(tmp_path):
    def identity(**arguments):
        return open_backend(SimpleNamespace(model_args={"model_path": str(tmp_path), **arguments})).identity()

    (tmp_path / "model.safetensors").write_text("one")
    first = identity()
    assert identity(dtype="auto", quantization=None, tp_size=2) == first != identity(quantization="fp8")
    (tmp_path / "model.safetensors").write_text("another")
    assert identity() != first
