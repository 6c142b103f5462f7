"""`lm_eval --tasks codereach` on each kind of backend, with a tiny model behind all of them."""

import json
from statistics import fmean
from types import SimpleNamespace

import pytest

from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness.registration import yaml_folder
from tests.backends.test_hf import tiny
from tests.backends.test_likelihood import plain_scores
from tests.support.http import Response
from tests.support.model_server import ModelServer, refusal, samples_of
from tests.support.runs import Run
from tests.support.vllm_stand_in import StandIn

pytestmark = pytest.mark.network
SIGNATURE = "codereach_signature"


@pytest.fixture(scope="module")
def lm(tmp_path_factory):
    lm, folder = tiny(max_position_embeddings=4096), tmp_path_factory.mktemp("model")
    lm.model.save_pretrained(folder)
    lm.tokenizer.save_pretrained(folder)
    return SimpleNamespace(model=lm.model, tokenizer=lm.tokenizer, folder=folder)


@pytest.fixture(scope="module")
def expected(lm):
    """By sample, the plain scores of its probes after the context, and after the twin. The two share a context."""
    samples = samples_of(["signature", "call"], 1, "reach1", "4k")
    spans = [(probe.start, probe.end) for sample in samples for probe in sample.probes]
    first = samples[0]
    true, twin = (
        plain_scores(lm.model, lm.tokenizer, text, first.question, spans) for text in (first.context, first.twin)
    )
    pairs = iter(zip(true, twin, strict=True))
    return {sample.entry.id: [next(pairs) for _ in sample.probes] for sample in samples}


@pytest.fixture
def codereach(lm_eval):
    def run(*arguments, limit=1, **options):
        metadata = json.dumps({"lengths": "4k"} | options)
        return lm_eval("--tasks", "codereach", "--limit", limit, "--metadata", metadata, *arguments)

    return run


def on_hf(lm):
    return ["--model", "hf", "--model_args", f"pretrained={lm.folder}", "--device", "cpu"]


def on_server(server, lm, more=""):
    return server.args(f"tokenizer={lm.folder},tokenizer_backend=huggingface,{more}", "local-completions")


def logprobs_of(lm, ids):
    """For each token but the first: its log-probability, and the highest at its place."""
    import torch

    with torch.no_grad():
        logprobs = lm.model(torch.tensor([ids[:-1]])).logits[0].log_softmax(-1)
    return list(zip(logprobs[range(len(ids) - 1), ids[1:]].tolist(), logprobs.amax(-1).tolist(), strict=True))


def echo(scores):
    chosen, top = [None, *(own for own, _ in scores), -1.0], [None, *({"a": best} for _, best in scores), {"a": -1.0}]
    choice = {"text": "", "finish_reason": "length", "logprobs": {"token_logprobs": chosen, "top_logprobs": top}}
    return Response({"choices": [choice], "usage": {"prompt_tokens": len(scores) + 1, "completion_tokens": 1}})


def check_scores(run, expected):
    assert run.docs.keys() == expected.keys()
    for key, doc in run.docs.items():
        true, twin = zip(*expected[key], strict=True)
        assert [{name: probe[name] for name in true[0]} for probe in doc["probes"]] == list(true)
        assert [probe["twin_bits"] for probe in doc["probes"]] == [score["bits"] for score in twin]
        gain = fmean(other["bits"].expected - one["bits"].expected for one, other in expected[key])
        for name in ("gain", "gain_0004k", f"gain_{doc['language']}"):
            assert run.value(f"codereach_{doc['kind']}", name) == pytest.approx(gain, abs=1e-3)
    assert run.value("codereach", "coverage") == 1 and not run.facts(SIGNATURE)["chat_template_applied"]
    assert "cache served" not in run.printed


def test_hf_scores_resumes_and_is_rescored(codereach, command, lm, expected, tmp_path, monkeypatch):
    arguments = [*on_hf(lm), "--use_cache", tmp_path / "cache"]
    run = codereach(*arguments)
    check_scores(run, expected)
    tokens = sum(doc["usage"].get("prompt_tokens", 0) for doc in run.docs.values())
    assert tokens == pytest.approx(2 * next(iter(run.docs.values()))["prompt_tokens"], abs=10)
    monkeypatch.delattr("lm_eval_longcode.backends.hf.score_tokens")
    assert codereach(*arguments, "--seed", 7, "--gen_kwargs", "temperature=0.7").docs == run.docs
    assert command("longcode", "rescore", run.folder, "--out", tmp_path / "again")[0] == 0
    check_scores(Run(tmp_path / "again"), expected)


def test_without_the_definitions_there_is_no_gain_and_a_long_context_lowers_coverage(codereach, lm):
    run = codereach(*on_hf(lm), context="none")
    assert run.value("codereach", "gain") == 0 and run.value("codereach", "bits_per_byte") > 1
    run = codereach(*on_hf(lm), limit=2, lengths="2k,8k")
    assert run.value("codereach", "coverage") == 0.5
    assert {doc["length"]: doc["status"] for doc in run.docs.values()} == {"2k": "ok", "8k": "too_long"}


def test_vllm_reads_contexts_from_its_prefix_cache_and_never_targets(codereach, lm, expected, monkeypatch):
    vllm = StandIn(monkeypatch, lm.tokenizer)
    vllm.logprobs = lambda ids: logprobs_of(lm, ids)
    arguments = ["--model", "vllm", "--model_args", f"pretrained={lm.folder},max_model_len=4096"]
    check_scores(codereach(*arguments), expected)
    assert [settings.skip_reading_prefix_cache for _, settings in vllm.requests] == [None, False, None, False]
    check_scores(codereach(*arguments), expected)  # The prefix cache now holds the targets too.


def test_a_completions_server_reads_a_context_and_its_twin_once(codereach, lm, expected):
    with ModelServer(lambda payload: echo(logprobs_of(lm, payload["prompt"]))) as server:
        check_scores(codereach(*on_server(server, lm, "num_concurrent=4")), expected)
    assert [len(payload["prompt"]) > 100 for payload in server.payloads] == [False, True, True]
    assert all(payload["echo"] and "stream" not in payload for payload in server.payloads)


def test_a_server_that_cuts_the_text_gives_no_score(codereach, lm):
    with ModelServer(lambda payload: echo([(-1.0, -1.0)] * (len(payload["prompt"][-2048:]) - 1))) as server:
        run = codereach(*on_server(server, lm), limit=2, lengths="2k,4k")
    assert {doc["length"]: doc["status"] for doc in run.docs.values()} == {"2k": "ok", "4k": "error"}
    assert "The server scored 2048 of" in run.printed


@pytest.mark.parametrize("answer", ["It ignores `echo`.", refusal("Only no echo is supported")])
def test_a_backend_without_log_probabilities_is_refused_with_the_tasks_that_it_can_run(codereach, lm, answer):
    with ModelServer(lambda payload: answer) as server:
        for arguments in (server.args(), on_server(server, lm)):
            with pytest.raises(
                LongcodeError, match=r"log-probabilities.*can run the tasks longcodeu, graphcode, codel"
            ):
                codereach(*arguments)
    assert [len(payload["prompt"]) < 100 for payload in server.payloads] == [True]


def test_each_context_goes_to_one_process_for_both_tasks():
    from lm_eval.tasks import TaskManager

    manager = TaskManager(include_defaults=False, include_path=yaml_folder())
    tasks = manager.load(["codereach"])["tasks"].values()
    shares = [[doc for task in tasks for _, doc in task.doc_iterator(rank=rank, world_size=2)] for rank in (0, 1)]
    assert sorted(doc["id"] for share in shares for doc in share) == sorted(d["id"] for t in tasks for d in t.eval_docs)
    first, second = ({doc["context_id"] for doc in share} for share in shares)
    assert not first & second and len(first) == pytest.approx(len(second), rel=0.3)
