"""CodeReach's log-probabilities from a completions server, sound or not."""

import math
import random
from dataclasses import replace

import pytest

from lm_eval_longcode.core.bill import cost_of
from lm_eval_longcode.core.exchange import Request
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.errors import LongcodeError
from tests.backends.api.support import ask, connect, statuses
from tests.support.http import Response
from tests.support.model_server import ModelServer, refusal
from tests.support.tiny_models import tiny_tokenizer

REQUEST = Request([{"role": "user", "content": "x = 1\n" * 50}], 1, continuation="y = x\n", targets=((4, 5),))


class Echo(ModelServer):
    """Each token's log-probability is drawn from `checkpoint`. `damage` may change the rows before they go."""

    def __init__(self, tokenizer):
        super().__init__(self._echo)
        self.tokenizer, self.checkpoint, self.noise, self.damage = tokenizer, 0, 0.0, lambda rows: rows

    def logprob(self, token):
        return -1 - 5 * random.Random(f"{self.checkpoint} {token}").random() + self.noise

    def _echo(self, payload):
        rows = [(self.tokenizer.decode([token]), self.logprob(token), -0.5) for token in payload["prompt"]]
        texts, chosen, best = zip(*self.damage([*rows, ("x", -0.5, -0.5)]), strict=True)
        top = [{"best": other, text: own} for text, own, other in zip(texts, chosen, best, strict=True)]
        logprobs = {"tokens": texts, "token_logprobs": [None, *chosen[1:]], "top_logprobs": [None, *top[1:]]}
        return Response({"choices": [{"text": "", "finish_reason": "length", "logprobs": logprobs}]})


@pytest.fixture(scope="module")
def tokenizer():
    return tiny_tokenizer()


@pytest.fixture
def server(tokenizer, monkeypatch):
    monkeypatch.setattr("transformers.AutoTokenizer.from_pretrained", lambda *arguments, **named: tokenizer)
    with Echo(tokenizer) as echo:
        yield echo


def opened(server):
    return connect(server, "tokenizer_backend=huggingface,max_length=4096", "local-completions")


def test_a_sound_server_reads_a_text_once_after_one_trial(server, tokenizer):
    first, _ = ask(opened(server), REQUEST, replace(REQUEST, targets=((0, 1),)))
    bits = -server.logprob(tokenizer.convert_tokens_to_ids("x")) / math.log(2)
    assert first.targets == [{"bits": pytest.approx(bits), "bytes": 1, "is_greedy": False}]
    assert [len(payload["prompt"]) > 100 for payload in server.payloads] == [False, True]


def test_samples_that_share_a_text_pay_for_it_once(server):
    requests = [replace(REQUEST, targets=((start, start + 1),), options=Options(price=1e6)) for start in (0, 4)]
    assert sum(map(cost_of, requests, ask(opened(server), *requests))) == len(server.payloads[-1]["prompt"])


DAMAGE = {
    "shifted": lambda rows: [*rows[:-1], ("x", -7.0, -0.5)],
    "other tokens": lambda rows: [("other", own, best) for _, own, best in rows],
    "clamped": lambda rows: [(text, -9999.0, -9999.0) for text, _, _ in rows],
    "logits": lambda rows: [(text, own + 20, best + 20) for text, own, best in rows],
    "too few": lambda rows: rows[-1:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_the_trial_refuses_a_server_that_scores_something_else(server, damage):
    server.damage = DAMAGE[damage]
    with pytest.raises(LongcodeError):
        ask(opened(server), REQUEST)
    assert len(server.payloads) == 1


@pytest.mark.parametrize("answer", ["It ignores `echo`.", refusal("Only no echo is supported")])
def test_the_trial_refuses_a_server_without_echo(server, answer):
    server.answer = lambda payload: answer
    with pytest.raises(LongcodeError, match="longcodeu"):
        ask(opened(server), REQUEST)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_fault_of_long_texts_alone_is_an_error(server, damage):
    server.damage = lambda rows: DAMAGE[damage](rows) if len(rows) > 100 else rows
    assert statuses(ask(opened(server), REQUEST)) == ["error"]


def test_the_next_checkpoint_does_not_get_the_last_ones_scores_and_noise_loses_none(server):
    (saved,) = ask(opened(server), REQUEST)
    server.noise = 0.02
    assert opened(server).recheck(REQUEST, saved).targets == saved.targets
    assert opened(server).recheck(REQUEST, replace(saved, fingerprint=None)) is None
    server.checkpoint = 1
    assert opened(server).recheck(REQUEST, saved) is None
