"""The adapter for OpenAI-style completions, to which we send the templated prompt."""

from __future__ import annotations

import functools
import json
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends import likelihood
from lm_eval_longcode.backends.api.responses import Response, Sent, Verdict, classify, read_reply
from lm_eval_longcode.backends.api.server import ApiBackend, ApiPrompt
from lm_eval_longcode.backends.api.transport import Attempt, failure_of
from lm_eval_longcode.backends.engine import PROMPT_END
from lm_eval_longcode.backends.likelihood import Reading, TokenScore
from lm_eval_longcode.backends.prompts import INDENTED_CODE, LocalPrompter, Prompter, plain_text, template_arguments
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.errors import LongcodeError


class CompletionsBackend(ApiBackend):
    def __init__(self, lm: Any) -> None:
        super().__init__(lm)
        self._template_arguments = template_arguments(lm)
        self._echoing = self._make_transport(self._make_client(), classify=_classify_echo)
        self._is_echo_checked = False
        if lm.tokenizer_backend == "remote":
            self.prompter = Prompter()
            self.prompter.template = lm.tokenizer.tokenizer_info.get("chat_template")
            self.prompter.enable_thinking = self._template_arguments.get("enable_thinking")
            client = self._make_client(f"{lm.tokenizer.base_url}/tokenize")
            self._tokenizing = self._make_transport(client, classify=_classify_tokens)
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

    def cache_advice(self) -> str:
        return "Its prefix cache may be off or small, or unreported (`vllm serve`: --enable-prompt-tokens-details)."

    def _prompt(self, request: Request, stopped: threading.Event) -> ApiPrompt | Reply:
        if request.targets:
            reading = self._tokenize(request)
            return ApiPrompt(reading, tokens=len(reading.ids))
        if not isinstance(self.prompter, LocalPrompter):
            return self._tokenize_remotely(request, stopped)
        if self.lm.tokenizer is None:
            return ApiPrompt(self.prompter.text(request))
        text, ids = self.prompter.prompt(request)
        return ApiPrompt(ids if self.lm.tokenized_requests else text, text[-PROMPT_END:], len(ids))

    def _score(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        if not self._is_echo_checked:  # Only now, since a run that the cache answers needs no server.
            self._check_echo()
        return self._generate(requests)

    def _send(self, request: Request, prompt: ApiPrompt, is_shared: bool, stopped: threading.Event) -> Reply:
        if not request.targets:
            return super()._send(request, prompt, is_shared, stopped)
        reading: Reading = prompt.value
        outcome = self._echo(reading.ids, stopped)
        if outcome.verdict.action != "accept":
            return failure_of(outcome)
        answer = outcome.verdict.reply
        scores = _read_logprobs(answer.replay, len(reading.ids), reading.positions)
        if scores is None:
            echoed = len(answer.replay.get("token_logprobs") or ()) - 1
            return Reply(failure="error", detail=f"The server scored {max(0, echoed)} of {len(reading.ids)} tokens.")
        return replace(reading.reply(scores, answer.usage), model=answer.model)

    def _echo(self, ids: list[int], stopped: threading.Event) -> Attempt:
        payload = {"model": self.lm.model, "prompt": ids, "max_tokens": 1, "temperature": 0}
        return self._echoing.post(payload | {"echo": True, "logprobs": 1}, Sent(len(ids), 1), stopped)

    def _check_echo(self) -> None:
        """Try a few tokens first. Many servers take `echo`, and give no log-probabilities of the prompt."""
        ids = self.lm.tokenizer.encode(INDENTED_CODE)
        outcome = self._echo(ids, threading.Event())
        if outcome.verdict.action != "accept":
            raise likelihood.refusal(f"{self.lm.base_url} refuses to give them ({outcome.detail})")
        if _read_logprobs(outcome.verdict.reply.replay, len(ids), range(1, len(ids))) is None:
            raise likelihood.refusal(f"{self.lm.base_url} does not give them with `echo`")
        self._is_echo_checked = True

    def _tokenize_remotely(self, request: Request, stopped: threading.Event) -> ApiPrompt | Reply:
        payload: dict[str, Any] = {"model": self.lm.model}
        if request.templated and self.prompter.template:
            payload["messages"] = request.messages
            if self._template_arguments:
                payload["chat_template_kwargs"] = self._template_arguments
        else:
            payload["prompt"] = plain_text(request.messages)
        outcome = self._tokenizing.post(payload, Sent(request.rough_tokens, request.max_tokens), stopped)
        if outcome.verdict.action != "accept":
            return failure_of(outcome)
        ids = outcome.verdict.tokens
        return ApiPrompt(list(ids), self._decode_remotely(tuple(ids[-4:])), len(ids))


def _classify_tokens(response: Response, sent: Sent) -> Verdict:
    """Sort a response of `/tokenize`."""
    try:
        return Verdict("accept", tokens=[int(token) for token in json.loads(response.text)["tokens"]])
    except (ValueError, LookupError, TypeError):
        verdict = classify(response, sent)
        return Verdict("retry") if verdict.action == "accept" else verdict


def _classify_echo(response: Response, sent: Sent) -> Verdict:
    """Sort a response to `echo`. The accepted reply has the server's `logprobs` as its `replay`."""
    try:
        body = json.loads(response.text)
        return Verdict("accept", replace(read_reply(body), replay=dict(body["choices"][0].get("logprobs") or {})))
    except (ValueError, LookupError, TypeError, AttributeError):
        verdict = classify(response, sent)
        return Verdict("retry") if verdict.action == "accept" else verdict


def _read_logprobs(logprobs: dict[str, Any], tokens: int, positions: Sequence[int]) -> dict[int, TokenScore] | None:
    """Return the scores at `positions`. None unless the server has scored just the tokens that were sent."""
    try:
        chosen, likeliest = logprobs["token_logprobs"], logprobs["top_logprobs"]
        if len(chosen) != tokens + 1:  # The last is the one that it generated.
            return None
        return {at: TokenScore(float(chosen[at]), chosen[at] >= max(likeliest[at].values())) for at in positions}
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
