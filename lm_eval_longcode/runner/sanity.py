"""Judges replies as they come: stops a run whose score would tell nothing, and warns of one that costs too much."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Protocol

from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.runner.review import RequestLog
from lm_eval_longcode.scoring.replies import has_byte_marks, holds_no_answer

FIRST_REPLIES = 8  # fewer prove nothing
MIN_SHARED_TOKENS = 20_000  # Below this, a cache's smallest entry may explain what it missed.
_MIN_SHARING_REQUESTS = 4
_LATEST_REPLIES = 50
_NEARLY_ALL = 0.9
_THINKING = (
    "spent their whole budget on thinking, and score 0. Raise it with --gen_kwargs max_gen_toks=16384 or more, or "
    "turn thinking down (`reasoning_effort` in --gen_kwargs, or enable_thinking=False in --model_args)."
)
_BYTE_MARKS = (
    "have `Ġ` and `Ċ` for their spaces and line ends, so the tokenizer does not decode them. Fix the tokenizer where "
    "the model runs: try another version of `transformers`, or name a sound one with `tokenizer`."
)
PAST_TRAINED_WINDOW = (
    "Models usually fail there, whatever their skill. Extend the model as its card says (often with YaRN; see "
    "docs/engines.md), or leave those samples out with the `lengths` option."
)


class WatchedBackend(Protocol):
    @property
    def trained_window(self) -> int | None: ...

    @property
    def extended_window(self) -> int | None: ...

    def cache_advice(self) -> str | None: ...

    def warn(self, message: str) -> None: ...


def stop_or_warn(options: Options, fault: str, warn: Callable[[str], None]) -> None:
    if options.sanity_checks == "stop":
        raise LongcodeError(f"{fault} To go on regardless, set the option sanity_checks=warn.")
    warn(fault)


def is_past_trained_window(log: RequestLog, backend: WatchedBackend) -> bool:
    positions = backend.extended_window or backend.trained_window
    return positions is not None and log.was_used and log.prompt.tokens + log.reply_tokens > positions


class SanityWatch:
    def __init__(self, backend: WatchedBackend) -> None:
        self._backend = backend
        self._latest: deque[str | None] = deque(maxlen=_LATEST_REPLIES)  # each reply's fault
        self._told: set[str] = set()
        self._sharing_requests = self._shared_tokens = self._cached_tokens = 0

    def __call__(self, request: Request, reply: Reply, log: RequestLog) -> None:
        if is_past_trained_window(log, self._backend):
            positions = self._backend.extended_window or self._backend.trained_window
            self._backend.warn(
                f"This run goes past the model's trained window of {positions:,} tokens. {PAST_TRAINED_WINDOW}"
            )
        if log.shared_tokens:
            self._check_prompt_cache(log)
        if not request.targets:
            self._check_reply(request, reply)

    def _check_prompt_cache(self, log: RequestLog) -> None:
        self._sharing_requests += 1
        self._shared_tokens += log.shared_tokens
        self._cached_tokens += log.cached_tokens
        has_evidence = self._sharing_requests >= _MIN_SHARING_REQUESTS and self._shared_tokens >= MIN_SHARED_TOKENS
        if not has_evidence or self._cached_tokens >= self._shared_tokens / 10 or "cache" in self._told:
            return
        self._told.add("cache")
        if advice := self._backend.cache_advice():
            self._backend.warn(
                f"So far the prompt cache served {self._cached_tokens:,} of about {self._shared_tokens:,} shared "
                f"tokens, so this run may cost several times what `longcode plan` expects. {advice} With --use_cache "
                "you can stop now and lose nothing. The options `price` and `max_cost` cap the bill."
            )

    def _check_reply(self, request: Request, reply: Reply) -> None:
        fault = _fault_of(reply)
        self._latest.append(fault)
        if fault is None or fault in self._told or len(self._latest) < FIRST_REPLIES:
            return
        count = self._latest.count(fault)
        if count >= _NEARLY_ALL * len(self._latest):
            self._told.add(fault)
            message = f"{count} of the last {len(self._latest)} replies {fault}"
            stop_or_warn(request.options, message, self._backend.warn)


def _fault_of(reply: Reply) -> str | None:
    if has_byte_marks(reply.text or reply.reasoning):
        return _BYTE_MARKS
    if reply.finish_reason == "length" and not reply.tool_calls and holds_no_answer(reply.text, reply.reasoning):
        return _THINKING
    return None
