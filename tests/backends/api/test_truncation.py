"""Cut prompts are found from a server's token counts, and whole ones are left alone."""

import random

import pytest

from lm_eval_longcode.backends.api.truncation import CutPromptGuard, PromptCount
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.datasets import open_dataset
from tests.support.kinds import LONGCODEU_KINDS
from tests.support.model_server import ModelServer, chat, first_prompt, samples_of

AGENT = "graphcode_upstream_1hop"


@pytest.fixture(scope="module")
def entries():
    return [entry for kind in LONGCODEU_KINDS for entry in open_dataset("v1").entries(kind)]


def other_tokenizer(entries, rng):
    """Each prompt's count by a tokenizer that differs from ours, by more for some contexts than for others."""
    scale = rng.uniform(0.75, 1.1)
    ratios = {entry.context_id: scale * rng.uniform(0.93, 1.07) for entry in entries}
    return {entry: round(entry.prompt_tokens * ratios[entry.context_id] + rng.gauss(0, 8)) for entry in entries}


class Sized(Request):
    """Stands for a prompt of the dataset without holding its text."""

    characters = property(lambda self: round(3.6 * self.known_tokens))


def judged(counts, cached=()):
    guard, prompts = CutPromptGuard(), {}
    for entry, count in counts.items():
        request = Sized([], entry.max_gen_toks, group=entry.context_id, unshared=900, known_tokens=entry.prompt_tokens)
        prompts[entry] = PromptCount.of(request, Reply(usage={"prompt_tokens": count}, from_cache=entry in cached))
        guard.add(prompts[entry], [])
    guard.finish(None)
    return prompts


def found_cut(counts, cached=()):
    return {entry for entry, prompt in judged(counts, cached).items() if prompt.finding == "cut"}


def test_coincidences_are_not_taken_for_a_ceiling(entries):
    rng, short = random.Random(0), [entry for entry in entries if entry.length == "8k"]
    runs = [entries, short, short, *(rng.sample(short, 20) for _ in range(100)), *(short[:n] for n in range(1, 30))]
    assert [len(run) for run in runs if found_cut(other_tokenizer(run, rng))] == []


@pytest.mark.parametrize(
    "cut",
    [
        lambda count, budget: min(count, 4096),
        lambda count, budget: min(count, 4700),
        lambda count, budget: min(count, 24_000),
        lambda count, budget: min(count, 12_000 - budget),
        lambda count, budget: count if count <= 8192 else 4098,
    ],
)
def test_every_cut_prompt_is_found_in_any_order_and_few_others(entries, cut):
    rng = random.Random(1)
    for _ in range(10):
        whole = other_tokenizer(rng.sample(entries, 150), rng)
        counts = {entry: cut(count, entry.max_gen_toks) for entry, count in whole.items()}
        really, found = {entry for entry in whole if counts[entry] < whole[entry]}, found_cut(counts)
        assert really <= found and len(found - really) <= 2
        assert found == found_cut(dict(reversed(counts.items())))


def test_cuts_in_the_cache_are_found_after_the_server_was_enlarged(entries):
    whole = other_tokenizer([entry for entry in entries if entry.length == "8k"][:20], random.Random(2))
    cached = set(list(whole)[:6])
    assert found_cut({entry: 3900 if entry in cached else count for entry, count in whole.items()}, cached) == cached


def test_a_given_max_length_holds_on_a_chat_api_that_counts_nothing_and_for_cached_replies(lm_eval, tmp_path):
    samples = {sample.prompt: sample for sample in samples_of(["cu_sa"], 2)}
    with ModelServer(lambda payload: samples[first_prompt(payload)].reference) as server:
        arguments = ["--tasks", "longcodeu_cu_sa", "--limit", 2]
        unbounded = lm_eval(*arguments, *server.args(), "--use_cache", tmp_path / "cache")
        resumed = lm_eval(*arguments, *server.args("max_length=12000"), "--use_cache", tmp_path / "cache")
        unbroken = lm_eval(*arguments, *server.args("max_length=12000"))
    assert {doc["truncation_check"] for doc in unbounded.docs.values()} == {"none"}
    assert "a cut prompt would pass unseen" in unbounded.printed
    assert [doc["status"] for doc in unbroken.docs.values()] == ["ok", "too_long"] and resumed.docs == unbroken.docs


def test_an_episode_whose_oldest_messages_are_dropped_answers_from_a_whole_history(lm_eval):
    (sample,) = samples_of(["upstream_1hop"], 1)

    def answer(payload):
        sizes = [len(message["content"]) // 4 for message in payload["messages"]]
        is_whole = sum(sizes) <= 4000
        while sum(sizes) > 4000:
            del sizes[0]
        usage = {"prompt_tokens": sum(sizes)}
        if "This is your last reply" in payload["messages"][-1]["content"]:
            return chat(sample.reference if is_whole else '<answer>["lost"]</answer>', usage=usage)
        return chat("Let me think. " * 200, usage=usage)

    with ModelServer(answer) as server:
        run = lm_eval("--tasks", AGENT, "--limit", 1, *server.args())
    assert run.value(AGENT, "f1") == 1 and run.docs[sample.entry.id]["truncation_check"] == "usage"
    for words in ("In 1 of 1 samples the history filled the window", "is cutting prompts", "No tool ran in any"):
        assert words in run.printed


@pytest.mark.parametrize("characters_per_token", [2.5, 5.5, 6.5])
def test_an_honest_server_is_not_accused_whatever_its_tokenizer(characters_per_token):
    samples = [*samples_of(["cu_sa", "ldu"], 40, length="8k"), *samples_of(["cu_sa"], 10, length="16k")]
    guard, prompts = CutPromptGuard(), []
    for sample in samples:
        request = Request([{"role": "user", "content": sample.prompt}], 1024, known_tokens=sample.entry.prompt_tokens)
        count = round(len(sample.prompt) / characters_per_token)
        prompts.append(PromptCount.of(request, Reply(usage={"prompt_tokens": count})))
        guard.add(prompts[-1], [])
    guard.finish(None)
    assert {prompt.finding for prompt in prompts} == {"whole"}


def test_counts_without_cached_tokens_are_no_cuts_unless_their_context_was_cut(entries):
    long = [entry for entry in entries if entry.length == "32k"][::3]
    firsts = set({entry.context_id: entry for entry in long}.values())
    whole = other_tokenizer(long, random.Random(3))
    honest = judged({entry: whole[entry] if entry in firsts else 200 for entry in long})
    assert len(firsts) < len(long) and {prompt.check for prompt in honest.values()} == {"usage"}
    assert not found_cut({entry: whole[entry] if entry in firsts else 200 for entry in long})
    assert found_cut({entry: 4096 if entry in firsts else 200 for entry in long}) == set(long)


def test_a_warm_cache_that_goes_unreported_is_scored_and_the_run_says_that_it_cannot_tell(lm_eval):
    samples = {sample.prompt: sample for sample in samples_of(["cu_sa"], 5)}

    def answer(payload):
        sample = samples[first_prompt(payload)]
        return chat(sample.reference, usage={"prompt_tokens": 40 + len(sample.question) // 4})

    with ModelServer(answer) as server:
        run = lm_eval("--tasks", "longcodeu_cu_sa", "--limit", 5, *server.args())
    assert {(doc["status"], doc["truncation_check"]) for doc in run.docs.values()} == {("ok", "none")}
    assert "cannot tell" in run.printed and "is cutting prompts" not in run.printed


def test_the_reply_to_a_cut_prompt_is_kept_unscored_and_asked_again_only_for_another_window(lm_eval, tmp_path):
    samples = {sample.prompt: sample for sample in samples_of(["cu_sa"], 3)}
    window = 8000

    def answer(payload):
        sample = samples[first_prompt(payload)]
        return chat(sample.reference, usage={"prompt_tokens": min(window, sample.entry.prompt_tokens)})

    arguments = ["--tasks", "longcodeu_cu_sa", "--limit", 3, "--use_cache", tmp_path / "cache"]
    with ModelServer(answer) as server:
        for _ in range(2):
            docs = lm_eval(*arguments, *server.args()).docs.values()
            assert [doc["status"] for doc in docs] == ["ok", "too_long", "too_long"] and len(server.payloads) == 3
            assert [doc["reply"] for doc in docs] == [sample.reference for sample in samples.values()]
            assert [bool(doc["scores"]) for doc in docs] == [True, False, False]
        window = 65536
        assert lm_eval(*arguments, *server.args("max_length=65536")).value("longcodeu_cu_sa", "coverage") == 1
    assert len(server.payloads) == 5
