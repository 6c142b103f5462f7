"""Speed changes no score, and the order of requests suits a prefix cache."""

import random
from dataclasses import replace

import pytest

from benchmarks.prefix_cache import prefill_ratio
from lm_eval_longcode.backends.api import server as server_backend
from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.core.tokens import PrefixEncoder, load_tokenizer
from lm_eval_longcode.runner import scheduling as runner
from lm_eval_longcode.suites.judging import judge
from tests.runner.support import Scripted, stored_jobs
from tests.support.kinds import LONGCODEU_KINDS
from tests.support.model_server import SMALL_MODEL, ModelServer, first_prompt, samples_of


@pytest.mark.network
def test_scheduled_results_equal_unscheduled_ones(lm_eval, monkeypatch):
    samples = {sample.prompt: sample for sample in samples_of(LONGCODEU_KINDS[:7], 8, length="8k")}

    def ratio():
        sent = [samples[first_prompt(payload)].entry for payload in server.payloads]
        server.payloads.clear()
        return prefill_ratio([(entry.context_id, entry.prompt_tokens, entry.prompt_tokens) for entry in sent])

    with ModelServer(lambda payload: samples[first_prompt(payload)].reference[:400]) as server:
        tasks = ",".join(f"longcodeu_{kind}" for kind in LONGCODEU_KINDS[:7])
        arguments = ["--tasks", tasks, "--limit", 8, "--metadata", '{"lengths": "8k"}']
        monkeypatch.setattr(runner, "MAX_CONTEXT_TOKENS", 25_000)
        monkeypatch.setattr(server_backend, "WaveSize", lambda *_: runner.WaveSize(requests=20))
        scheduled = lm_eval(*arguments, *server.args("num_concurrent=8"))
        assert ratio() > 6.5
        monkeypatch.setattr(runner, "schedule", lambda jobs, size: ([job] for job in jobs))
        unscheduled = lm_eval(*arguments, *server.args())
        assert ratio() == 1
    assert scheduled.docs == unscheduled.docs and 0 < scheduled.value("longcodeu_sre_t1", "score") < 1


@pytest.mark.network
@pytest.mark.parametrize("model", [SMALL_MODEL, "google-t5/t5-small"])
def test_tokenising_a_context_once_gives_the_same_tokens(model):
    encode, rng, encoded = load_tokenizer(model), random.Random(0), []
    prefixes = PrefixEncoder(lambda text: encoded.append(len(text)) or encode(text))
    (sample,) = samples_of(["cu_p"], 1)
    heads = [sample.context[: rng.randrange(5000, 8000)] + rng.choice(["", " " * 700, "é😀\n"]) for _ in range(20)]
    for head in heads:
        for tail in ("\n\nQuestion", "ing more", "  \n", ""):
            assert prefixes(head + tail, len(head)) == encode(head + tail)
    assert sum(encoded) < 3 * sum(map(len, heads))


def test_the_questions_of_a_huge_context_are_split_over_waves_and_stay_together():
    (job,) = stored_jobs(1)
    jobs = [
        replace(job, entry=replace(job.entry, id=f"{name}{number}", context_id=name, prompt_tokens=tokens))
        for number in range(600)
        for name, tokens in (("short", 7000), ("huge", 950_000))
    ]
    waves = list(runner.schedule(jobs, runner.WaveSize()))
    assert [job.entry.context_id for wave in waves for job in wave] == ["huge"] * 600 + ["short"] * 600
    assert max(sum(job.tokens for job in wave) for wave in waves) <= runner.MAX_CONTEXT_TOKENS
    assert min(map(len, waves)) >= 8


def test_progress_moves_with_each_turn_of_an_episode(monkeypatch):
    steps = []
    monkeypatch.setattr(runner.tqdm, "update", lambda bar, step: steps.append(step))
    (job,) = stored_jobs(1, "graphcode")
    calls = [f'<tool_call>{{"name": "list_directory", "arguments": {{"path": "{path}"}}}}</tool_call>' for path in "ab"]
    runner.run_jobs([job], Scripted(Reply(text, "stop") for text in [*calls, "<answer>[]</answer>"]))
    assert len(steps) == job.record.turns == len(job.tally) == 3 and min(steps) > 0 and sum(steps) == job.tokens


def test_a_samples_outcome_does_not_depend_on_the_others():
    (alone,), beside = stored_jobs(1, budget=50), stored_jobs(3, budget=50)
    reference = alone.dataset.load(alone.entry).reference
    cut_off = Reply(reference, "length", {"prompt_tokens": 2048})
    others = [Reply("Well.</think>No.", "stop", {"prompt_tokens": count}) for count in (2048, 1500)]
    runner.run_jobs([alone], Scripted([cut_off]), progress=False)
    runner.run_jobs(beside, Scripted([cut_off, *others]), progress=False)
    assert beside[0].record == alone.record and judge(alone.record).scores["score"] == 1
