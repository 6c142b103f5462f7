"""The adapter for OpenAI-style completions, to which we send the templated prompt."""

import functools
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends import likelihood
from lm_eval_longcode.backends.api.responses import Verdict
from lm_eval_longcode.backends.api.server import ApiBackend, Call
from lm_eval_longcode.backends.api.trials import ECHO_NOISE
from lm_eval_longcode.backends.likelihood import Reading, TokenScore
from lm_eval_longcode.backends.prompts import PROMPT_END, LocalPrompter, Prompter, plain_text, template_arguments
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.errors import LongcodeError

# No model finds this text easy, so its log-probabilities differ from one checkpoint to the next.
_TRIAL_CODE = "def kavu(ribo, seltan=7):\n    if ribo.mopa:\n        return tiluk(seltan) + 41\n    yield 'orchid'"
_SPACES = " \n▁ĠĊ"


class CompletionsBackend(ApiBackend):
    top_logprobs_fields = {"logprobs": 5}  # noqa: RUF012

    def __init__(self, lm: Any, arguments: Mapping[str, Any], seed: int) -> None:
        super().__init__(lm, arguments, seed)
        self._template_arguments = template_arguments(lm, self.arguments)
        if lm.tokenizer_backend == "remote":
            self.prompter = Prompter()
            self.prompter.template = lm.tokenizer.tokenizer_info.get("chat_template")
            self.prompter.enable_thinking = self._template_arguments.get("enable_thinking")
            self._tokenizing = self._connect(f"{lm.tokenizer.base_url}/tokenize")
            self._decode_remotely = functools.lru_cache(maxsize=64)(lambda ids: str(lm.tokenizer.decode(list(ids))))
        else:
            self.prompter = LocalPrompter(
                lm.tokenizer,
                lambda text: list(lm.tok_encode(text)),
                arguments=self._template_arguments,
                takes_tokens=bool(lm.tokenized_requests),
            )

    def check(self, setup: Setup) -> None:
        if self._given_window is None:
            told = self._card.window
            raise LongcodeError(
                "local-completions is at its default max_length of 2048, which fits no sample. Add the model's "
                f"window to --model_args: max_length={f'{told}, as the server tells' if told else 'N'}."
            )
        super().check(setup)

    def _check_scoring(self) -> None:
        advice = "Add tokenizer_backend=huggingface to --model_args, and `tokenizer` if `model` is not its name."
        likelihood.check_tokenizer(self.lm.tokenizer, advice)

    def _model_identity(self) -> dict[str, Any]:
        return super()._model_identity() | self._template_arguments

    def _prepare(self, request: Request, stopped: threading.Event) -> Call | Reply:
        if request.targets:
            reading = self._tokenize(request)
            return Call(request, reading, stopped, tokens=len(reading.ids))
        if not isinstance(self.prompter, LocalPrompter):
            return self._tokenize_remotely(request, stopped)
        if self.lm.tokenizer is None:
            return Call(request, self.prompter.text(request), stopped)
        text, ids = self.prompter.prompt(request)
        return Call(request, ids if self.lm.tokenized_requests else text, stopped, text[-PROMPT_END:], len(ids))

    def _tokenize_remotely(self, request: Request, stopped: threading.Event) -> Call | Reply:
        payload: dict[str, Any] = {"model": self.lm.model}
        if request.templated and self.prompter.template:
            payload["messages"] = request.messages
            if self._template_arguments:
                payload["chat_template_kwargs"] = self._template_arguments
        else:
            payload["prompt"] = plain_text(request.messages)
        verdict = self._tokenizing.post(payload, request.rough_tokens, request.max_tokens, stopped)
        if verdict.reply.failure:
            return verdict.reply
        ids = verdict.body["tokens"]
        return Call(request, ids, stopped, self._decode_remotely(tuple(ids[-4:])), len(ids))

    def _score(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        return self._generate(requests)

    def _answer(self, call: Call) -> Reply:
        if not call.request.targets:
            return super()._answer(call)
        reading: Reading = call.prompt
        verdict = self._echo(call, reading.ids)
        if verdict.reply.failure:
            return verdict.reply
        try:
            scores = self._read_echo(verdict.body, reading.ids, reading.positions)
        except ValueError as fault:
            return Reply(failure="error", detail=f"The server {fault}.", usage=verdict.reply.usage)
        return replace(reading.reply(scores, +Counter(verdict.reply.usage)), model=verdict.reply.model)

    def _echo(self, call: Call, ids: list[int]) -> Verdict:
        # With the two likeliest tokens, a tie for the first place shows.
        payload = {"model": self.lm.model, "prompt": ids, "max_tokens": 1, "temperature": 0}
        return self._post(call, payload | self._penalties({}) | {"echo": True, "logprobs": 2})

    def _fingerprint(self, request: Request) -> dict[str, Any] | None:
        return self._trial_echo if request.targets else super()._fingerprint(request)

    @functools.cached_property
    def _trial_echo(self) -> dict[str, Any]:
        """Try a few tokens first. Many servers take `echo`, and give no log-probabilities of the prompt, or others."""
        ids, url = self.lm.tokenizer.encode(_TRIAL_CODE), self.transport.address
        verdict = self._echo(Call(Request([], 1), ids, threading.Event()), ids)
        if verdict.reply.failure:
            raise likelihood.refusal(f"{url} refuses to give them ({verdict.reply.detail})")
        try:
            logprobs = [score.logprob for score in self._read_echo(verdict.body, ids, range(1, len(ids))).values()]
        except ValueError as fault:
            raise likelihood.refusal(f"{url} {fault}") from None
        if fault_of_range := likelihood.range_fault(logprobs):
            raise LongcodeError(f"{url} cannot score CodeReach. {fault_of_range}")
        return {"weights": self._card.weights, "logprobs": logprobs}

    def _read_echo(self, body: Any, ids: list[int], positions: Sequence[int]) -> dict[int, TokenScore]:
        """Return the scores at `positions`. Raise ValueError unless the server has scored the tokens that it got."""
        try:
            logprobs = body["choices"][0]["logprobs"]
            chosen, likeliest, texts = logprobs["token_logprobs"], logprobs["top_logprobs"], logprobs.get("tokens")
            if len(chosen) != len(ids) + 1:  # The last is the one that it generated.
                raise ValueError(f"scored {max(0, len(chosen) - 1)} of {len(ids)} tokens")
            if chosen[-1] < max(likeliest[-1].values()) - ECHO_NOISE:
                raise ValueError(
                    "gives the log-probabilities of other positions: its greedy token is not the likeliest"
                )
            scores = {}
            for at in positions:
                # Only plain words are compared, since servers write white space and parts of characters in many ways.
                sent = self.lm.tokenizer.convert_ids_to_tokens(ids[at]).strip(_SPACES)
                is_plain = texts and sent.isascii() and sent.isalnum()
                if is_plain and texts[at].strip(_SPACES) not in (sent, f"token_id:{ids[at]}"):
                    raise ValueError(f"reads {sent!r} as {texts[at]!r}, so `tokenizer` is not its model's")
                others = list(likeliest[at].values())
                if chosen[at] in others:
                    others.remove(chosen[at])
                scores[at] = TokenScore.among(chosen[at] + 0.0, others)
            return scores
        except (LookupError, TypeError, AttributeError):
            raise ValueError("does not give log-probabilities with `echo`") from None
