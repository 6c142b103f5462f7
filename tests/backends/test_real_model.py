"""A real small model on the hf backend."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.model_server import SMALL_MODEL, samples_of
from tests.support.runs import Run, program
from tests.support.tiny_models import plain_scores, save_tiny

pytestmark = [pytest.mark.slow, pytest.mark.network]
MODEL = f"pretrained={SMALL_MODEL},dtype=float32"


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return str(free.getsockname()[1])


def test_hf_answers_a_real_context_completes_an_episode_and_resumes(lm_eval, tmp_path, monkeypatch):
    arguments = ["--tasks", "longcodeu_dra_t2,graphcode_downstream_1hop", "--model", "hf", "--model_args", MODEL]
    arguments += ["--device", "cpu", "--samples", '{"longcodeu_dra_t2": [0, 1], "graphcode_downstream_1hop": [0]}']
    arguments += ["--gen_kwargs", "max_gen_toks=6", "--metadata", '{"max_turns": 2}', "--use_cache", tmp_path / "cache"]
    run = lm_eval(*arguments)
    short, long, episode = (next(d for d in run.docs.values() if d["length"] == n) for n in ("8k", "16k", None))
    assert short["reply"] and short["finish_reason"] == "length" and short["usage"]["completion_tokens"] == 6
    assert 0 < short["usage"]["prompt_tokens"] - short["prompt_tokens"] < 40  # the template, and nothing cut
    assert long["status"] == "too_long" and episode["turns"] == 2 and len(episode["transcript"]) == 4
    assert run.facts("longcodeu_dra_t2")["chat_template_applied"] and "|longcodeu_dra_t2" in run.printed
    monkeypatch.delattr("lm_eval_longcode.backends.hf.HfBackend._write")
    assert lm_eval(*arguments).docs == run.docs


def test_two_processes_read_each_context_once_and_give_the_results_of_one(lm_eval, tmp_path):
    model = f"pretrained={save_tiny(tmp_path / 'model', max_position_embeddings=32768, num_hidden_layers=1)}"
    samples = {"longcodeu_cu_p": [0, 1], "longcodeu_cu_sa": [0, 1], "graphcode_upstream_1hop": [0, 1]}
    options, budget = {"lengths": "8k", "max_turns": 2}, "max_gen_toks=2"
    arguments = {"model_args": model, "tasks": list(samples), "samples": samples, "gen_kwargs": budget, "device": "cpu"}
    launch = [program("accelerate"), "launch", "--multi_gpu", "--num_processes", "2"]
    launch += ["--main_process_port", free_port(), "--main_process_ip", "127.0.0.1"]
    launch += ["-m", "tests.support.sharded", json.dumps(arguments | {"metadata": options})]
    env = os.environ | {"ANSWERED": str(tmp_path), "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(launch, cwd=Path(__file__).parents[2], env=env, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr[-3000:]
    two = json.loads((tmp_path / "results.json").read_text())
    one = lm_eval(
        *("--tasks", ",".join(samples), "--model", "hf", "--model_args", model, "--device", "cpu"),
        *("--samples", json.dumps(samples), "--gen_kwargs", budget, "--metadata", json.dumps(options)),
    )
    # In one process, an episode finds its instructions in the cache of the one before.
    docs = {row["doc"]["id"]: row["doc"] | {"usage": None} for rows in two["samples"].values() for row in rows}
    assert docs == {key: doc | {"usage": None} for key, doc in one.docs.items()}
    assert json.dumps(two["results"], sort_keys=True) == json.dumps(one.results, sort_keys=True)
    usage = [doc["usage"] for doc in one.docs.values()]
    unread = sum(counts["prompt_tokens"] - counts.get("cached_tokens", 0) for counts in usage)
    assert unread < 0.65 * sum(counts["prompt_tokens"] for counts in usage)
    for rank in (0, 1):
        assert sum(map(int, (tmp_path / f"rank{rank}").read_text().split())) == pytest.approx(unread / 2, rel=0.25)


def test_a_real_model_gains_from_definitions_by_the_bits_of_a_plain_forward_pass(lm_eval):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    arguments = ["--tasks", "codereach_signature", "--limit", 1, "--metadata", '{"lengths": "2k"}']
    (doc,) = lm_eval(*arguments, "--model", "hf", "--model_args", MODEL, "--device", "cpu").docs.values()
    (sample,) = samples_of(["signature"], 1, "reach1", "2k")
    model = AutoModelForCausalLM.from_pretrained(SMALL_MODEL, dtype="float32")
    spans = [(probe.start, probe.end) for probe in sample.probes]
    expected = plain_scores(model, AutoTokenizer.from_pretrained(SMALL_MODEL), sample.context, sample.question, spans)
    assert [{name: probe[name] for name in expected[0]} for probe in doc["probes"]] == expected
    assert doc["scores"]["score"] > 2


def test_a_model_that_is_split_over_two_processes_saves_its_replies(lm_eval, tmp_path):
    save_tiny(tmp_path / "model")
    arguments = ["--tasks", "longcodeu_dra_t2", "--limit", "1", "--metadata", '{"context": "none"}', "--device", "cpu"]
    arguments += ["--gen_kwargs", "max_gen_toks=4", "--model", "hf", "--model_args", f"pretrained={tmp_path}/model"]
    launch = [program("torchrun"), "--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", free_port()]
    launch += ["-m", "lm_eval", *arguments[:-1], f"{arguments[-1]},tp_plan=auto", "--use_cache", tmp_path / "cache"]
    launch += ["--log_samples", "--output_path", tmp_path / "split"]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(launch, env=env, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr[-3000:]
    whole = lm_eval(*arguments)
    assert Run(tmp_path / "split").outcomes() == whole.outcomes()
