"""What is learnt of a server by a trial: cut prompts, reasoning that a template opens, and another checkpoint."""

import random
from dataclasses import replace

import pytest

from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.scoring.replies import final_text
from tests.backends.api.support import ask, case, connect, question, statuses
from tests.support.http import Response
from tests.support.model_server import ModelServer, chat, first_prompt, refusal

SIZES = [30_000, 12_000, 9000, 8100, 7000, 6144, 4096, 3000]


def counting(count, **more):
    """`count` gives what the server reports, from a request's characters and its budget."""

    def answer(payload):
        characters = sum(len(message["content"]) for message in payload["messages"])
        return chat("Yes.", usage={"prompt_tokens": count(characters, payload["max_tokens"])})

    return ModelServer(answer, answers_trials=True, **more)


def without_cached(count):
    """A server whose counts leave out a context that it has read before."""
    seen = set()

    def answer(payload):
        text = first_prompt(payload)
        tokens = 200 if text[:100] in seen else count(len(text))
        seen.add(text[:100])
        return chat("Yes.", usage={"prompt_tokens": tokens})

    return ModelServer(answer, answers_trials=True)


@pytest.mark.parametrize("characters_per_token", [2.5, 4, 4.6, 5.5, 6.5])
def test_an_honest_server_is_never_accused_and_gets_one_trial_at_most(characters_per_token):
    with counting(lambda characters, budget: round(characters / characters_per_token)) as server:
        replies = ask(connect(server), *(question(size, budget=2048) for size in SIZES for _ in range(2)))
    assert {(reply.failure, reply.truncation_check) for reply in replies} == {(None, "usage")}
    assert len(server.trials) == (characters_per_token > 4)


@pytest.mark.parametrize("known", [{"window": 32768}, {"model": "gpt-4o"}])
def test_a_plausible_count_costs_no_trial_where_the_prompt_is_known_to_fit(known):
    with counting(lambda characters, budget: 6144, window=known.get("window")) as server:
        replies = ask(connect(server, model=known.get("model", "m")), question(7000, budget=2048))
    assert statuses(replies) == ["ok"] and not server.trials


@pytest.mark.parametrize(
    "cut",
    [
        lambda count, budget: min(count, 4096),
        lambda count, budget: min(count, 7500),
        lambda count, budget: min(count, 9000 - budget),
        lambda count, budget: count if count <= 8192 else 4098,
    ],
)
def test_every_cut_prompt_is_found_alone_and_in_any_order(cut):
    requests = [question(size, budget=2048) for size in SIZES]
    counts = {request.known_tokens: request.characters * 9 // 40 for request in requests}
    expected = {size: "too_long" if cut(count, 2048) < count else "ok" for size, count in counts.items()}
    orders = [requests, requests[::-1], random.Random(0).sample(requests, len(requests)), *zip(requests)]
    with counting(lambda characters, budget: cut(characters * 9 // 40, budget)) as server:
        for order in orders:
            replies = ask(connect(server), *order)
            assert statuses(replies) == [expected[request.known_tokens] for request in order]
            assert {reply.text for reply in replies} == {"Yes."}


@pytest.mark.parametrize("room", [lambda budget: 8192, lambda budget: 8191, lambda budget: 8192 - budget])
def test_a_small_cut_that_leaves_more_tokens_than_the_datasets_is_found_alone_too(room):
    requests = [question(size, budget=100) for size in (20_000, 7000, 6800, 5000)]
    with counting(lambda characters, budget: min(characters // 3, room(budget))) as server:
        together = ask(connect(server), *requests)
        alone = [ask(connect(server), request)[0] for request in requests]
    assert statuses(together) == statuses(alone) == ["too_long"] * 3 + ["ok"]


def test_an_honest_count_that_is_as_round_as_a_window_costs_one_trial():
    with counting(lambda characters, budget: characters // 3) as server:
        assert statuses(ask(connect(server), *[question(6144)] * 3, question(3072))) == ["ok"] * 4
    assert len(server.trials) == 1


def test_a_wrong_max_length_does_not_hide_a_cut():
    with ModelServer(lambda payload: case("a server that cuts"), answers_trials=True) as server:
        assert statuses(ask(connect(server, "max_length=131072"), question(6500))) == ["too_long"]


@pytest.mark.parametrize(("window", "status"), [(100_000, "ok"), (5000, "too_long")])
def test_a_count_that_leaves_out_a_cached_context_is_judged_by_the_whole(window, status):
    with without_cached(lambda characters: min(window, characters // 4)) as server:
        ask(connect(server), question(7000))
        replies = ask(connect(server), question(7000), question(7000))
    assert [(reply.failure or "ok", reply.truncation_check) for reply in replies] == [(status, "usage")] * 2


@pytest.mark.parametrize(
    ("count", "trial", "expected"),
    [
        (100, chat("Yes.", usage={"prompt_tokens": 100}), (None, "none")),  # It counts nothing.
        (6000, refusal("The prompt is too long."), (None, "usage")),
        (6000, refusal("Gremlins.", 500), (None, "usage")),
        (2000, refusal("Gremlins.", 500), ("too_long", "usage")),
    ],
)
def test_a_trial_that_gives_no_count_leaves_the_rule_for_one_request(count, trial, expected):
    def answer(payload):
        return chat("Yes.", usage={"prompt_tokens": count}) if first_prompt(payload).startswith("q") else trial

    with ModelServer(answer, answers_trials=True) as server:
        replies = ask(connect(server, "max_retries=1"), question(7000), question(7000))
    assert {(reply.failure, reply.truncation_check) for reply in replies} == {expected} and len(server.trials) == 1


def test_an_episode_whose_oldest_messages_are_dropped_is_found_at_that_turn():
    def answer(payload):
        sizes = [len(message["content"]) // 4 for message in payload["messages"]]
        while sum(sizes) > 4000:
            del sizes[0]
        return chat("Go on.", usage={"prompt_tokens": sum(sizes)})

    history = [{"role": role, "content": "a" * 1800} for _ in range(5) for role in ("user", "assistant")]
    with ModelServer(answer, answers_trials=True) as server:
        backend = connect(server)
        replies = [ask(backend, Request(history[:end], 100, continues=True))[0] for end in range(1, 10, 2)]
    assert statuses(replies) == ["ok"] * 4 + ["too_long"] and len(server.trials) == 1


@pytest.mark.parametrize(("cap", "trials"), [(0.01, 0), (0.03, 1)])
def test_a_trial_stays_within_the_cap_on_the_bill(cap, trials):
    with counting(lambda characters, budget: characters // 5) as server:
        ask(connect(server), question(7000, options=Options(price=1.0, max_cost=cap)))
    assert len(server.trials) == trials


@pytest.mark.parametrize(
    ("trial", "is_reasoning"),
    [("Easy.\n</think>\n\n5", True), ("Easy.[/THINK]5", True), ("5", False), ("<think>Easy.</think>5", False)],
)
def test_a_cut_off_reply_is_reasoning_only_where_a_trial_shows_that_the_template_opens_it(trial, is_reasoning):
    def answer(payload):
        name = first_prompt(payload).rstrip(".")
        return {"draft": case("the chat template opened"), "other": "Hm.</think>Done."}.get(name, trial)

    with ModelServer(answer, answers_trials=True) as server:
        (alone,) = ask(connect(server), question(name="draft"))
        _, *beside = ask(connect(server), *(question(name=name) for name in ("other", "draft", "draft")))
    assert beside == [alone] * 2 and (final_text(alone.text) == "") == is_reasoning and len(server.trials) == 2


def engine(shift, root="/models/a"):
    def answer(payload):
        likeliest = [{"token": str(n), "logprob": -1.0 - n * (1 + shift[0])} for n in range(5)]
        choice = chat("Yes.").body["choices"][0] | {"logprobs": {"content": [{"top_logprobs": likeliest}]}}
        return Response({"choices": [choice]})

    return ModelServer(answer, answers_trials=True, owned_by="vllm", root=root)


def test_the_next_checkpoint_behind_an_address_does_not_get_the_last_ones_replies():
    shift, request = [0.0], question()
    with engine(shift) as server:
        (saved,) = ask(connect(server), request)
        shift[0] = 0.03  # noise
        assert connect(server).recheck(request, saved) == saved
        assert connect(server).recheck(request, replace(saved, fingerprint=None)) is None
        shift[0] = 0.3
        assert connect(server).recheck(request, saved) is None
        shift[0], server.card["root"] = 0.0, "/models/b"
        assert connect(server).recheck(request, saved) is None
    assert len({trial["cache_salt"] for trial in server.trials}) == len(server.trials)


def test_a_providers_old_replies_hold_and_its_old_faults_do_not():
    kept = [
        Reply("Paid for.", "stop"),
        Reply("Cut", "max_tokens"),
        Reply(failure="too_long", detail='HTTP 400: {"error": "The maximum context length is 8192 tokens."}'),
        Reply(failure="too_long", detail="9000 prompt tokens and a budget of 100 exceed the window of 8192."),
    ]
    dropped = [
        Reply("", "content_filter"),
        Reply(failure="too_long", detail='HTTP 500: {"error": "Context size has been exceeded."}'),
        Reply(failure="too_long", detail="HTTP 400: Daily token quota exceeded: used 98000 of 100000 tokens"),
        Reply(failure="too_long", detail="The server cut a prompt of about 7000 tokens to 6144."),
    ]
    with ModelServer(lambda payload: "", owned_by="openai") as server:
        backend = connect(server)
        assert all(backend.recheck(question(), saved) for saved in kept)
        assert not any(backend.recheck(question(), saved) for saved in dropped)
    assert server.payloads == server.trials == []
