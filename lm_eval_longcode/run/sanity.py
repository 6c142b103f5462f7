"""Judges replies as they come, and stops a run whose score would tell nothing about the model."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.scoring.symptoms import has_byte_marks, holds_no_answer

FIRST_REPLIES = 8  # fewer prove nothing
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


def stop_or_warn(options: Options, fault: str, warn: Callable[[str], None]) -> None:
    if options.sanity_checks == "stop":
        raise LongcodeError(f"{fault} To go on regardless, set the option sanity_checks=warn.")
    warn(fault)


class SanityWatch:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._latest: deque[str | None] = deque(maxlen=_LATEST_REPLIES)  # each reply's fault
        self._told: set[str] = set()

    def add(self, request: Request, reply: Reply) -> None:
        if reply.failure:
            return
        fault = _fault_of(reply)
        self._latest.append(fault)
        if fault is None or fault in self._told or len(self._latest) < FIRST_REPLIES:
            return
        count = self._latest.count(fault)
        if count >= _NEARLY_ALL * len(self._latest):
            self._told.add(fault)
            stop_or_warn(request.options, f"{count} of the last {len(self._latest)} replies {fault}", self._warn)


def _fault_of(reply: Reply) -> str | None:
    if has_byte_marks(reply.text or reply.reasoning):
        return _BYTE_MARKS
    if reply.finish_reason == "length" and not reply.tool_calls and holds_no_answer(reply.text, reply.reasoning):
        return _THINKING
    return None
