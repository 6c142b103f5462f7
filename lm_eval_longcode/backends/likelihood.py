"""What all backends share when they score targets: one pass for each text, and the tokens that a target covers."""

from __future__ import annotations

import bisect
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lm_eval_longcode.backends.prompts import INDENTED_CODE, plain_text
from lm_eval_longcode.core.exchange import Reply, Request, TargetScore
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS

# A lower value stands for -inf, as vLLM's -9999 does. The upper limit allows for rounding.
MIN_LOGPROB, MAX_LOGPROB = -1000.0, 1e-3
_MAX_JOINED_TOKENS = 64  # that begin or end inside a character, one after another


class TokenScore(NamedTuple):
    logprob: float
    is_greedy: bool

    @classmethod
    def among(cls, logprob: float, others: Iterable[float]) -> TokenScore:
        """`others` are of the likeliest other tokens that an engine lists. One that ties is what it would write."""
        return cls(logprob, all(other < logprob for other in others))


def range_fault(logprobs: Iterable[float]) -> str | None:
    """Return what to tell the user if a value is no token's log-probability."""
    for value in logprobs:
        if not MIN_LOGPROB < value <= MAX_LOGPROB:
            cause = "It may be a logit." if 0 < value < math.inf else "Try dtype=bfloat16 or float32."
            return f"The model gave {value:g} as a token's log-probability, which cannot be one. {cause}"
    return None


class TargetTokens(NamedTuple):
    positions: range
    bytes: int


class Reading(NamedTuple):
    """A request's text as the model reads it."""

    ids: list[int]
    targets: list[TargetTokens]

    @property
    def positions(self) -> list[int]:
        """Those of the tokens that are scored, in ascending order."""
        return sorted({position for target in self.targets for position in target.positions})

    def reply(self, scores: Mapping[int, TokenScore], usage: Mapping[str, int]) -> Reply:
        """Add up the scores of its `positions`."""
        if fault := range_fault(score.logprob for score in scores.values()):
            return Reply(failure="error", detail=fault)
        targets = [
            TargetScore(
                bits=-sum(scores[position].logprob for position in target.positions) / math.log(2),
                bytes=target.bytes,
                is_greedy=all(scores[position].is_greedy for position in target.positions),
            )
            for target in self.targets
        ]
        usage = {"prompt_tokens": len(self.ids), **usage}
        return Reply(finish_reason="stop", usage=usage, sent_tokens=len(self.ids), targets=targets)


def refusal(reason: str) -> LongcodeError:
    others = dict.fromkeys(kind.suite.name for kind in KINDS if kind.suite.has_replies)
    return LongcodeError(
        f"CodeReach is scored by the log-probabilities of its prompts, and {reason}. Use --model hf or vllm, or "
        f"local-completions with `vllm serve`. This backend can run the tasks {', '.join(others)}."
    )


def check_tokenizer(tokenizer: Any, advice: str) -> None:
    try:
        _encode(tokenizer, INDENTED_CODE, len(INDENTED_CODE) // 2, add_special_tokens=False)
    except Exception as error:  # whatever a tokenizer of another library raises
        raise LongcodeError(
            f"CodeReach needs a tokenizer of `transformers` that tells where each token stands in the text. {advice}"
        ) from error


def _encode(tokenizer: Any, text: str, start: int, add_special_tokens: bool) -> tuple[list[int], list[tuple[int, int]]]:
    """Return a text's tokens, and where each begins and ends. That is exact from `start` on."""
    if hasattr(tokenizer, "backend_tokenizer"):
        encoded = tokenizer(text, add_special_tokens=add_special_tokens, return_offsets_mapping=True, verbose=False)
        return list(encoded["input_ids"]), list(encoded["offset_mapping"])
    # Mistral's give no offsets, so the tokens are decoded from the end, after one that keeps their leading space.
    ids = list(tokenizer.encode(text, add_special_tokens=add_special_tokens))
    lead = tokenizer.encode("a", add_special_tokens=False)
    offsets, stop, end = [(0, 0)] * len(ids), len(ids), len(text)
    for first in reversed(range(len(ids))):
        piece = tokenizer.decode([*lead, *ids[first:stop]], skip_special_tokens=True).lstrip().removeprefix("a")
        if text.endswith(piece, 0, end):
            offsets[first:stop] = [(end - len(piece), end)] * (stop - first)
            stop, end = first, end - len(piece)
            if end < start:
                return ids, [(0, end)] * first + offsets[first:]
        elif stop - first > _MAX_JOINED_TOKENS:
            break
    raise LongcodeError("The tokenizer does not decode a text as it was. Name another with `tokenizer`.")


def tokenize(request: Request, tokenizer: Any, add_special_tokens: bool) -> Reading:
    """Tokenize the text whole, as a model met text in training. A target is the tokens that overlap it."""
    *instructions, context = request.messages
    head = (plain_text(instructions) + "\n" if instructions else "") + (context["content"] or "")
    text = head + request.continuation
    ids, offsets = _encode(tokenizer, text, len(head), add_special_tokens)
    while not offsets[-1][1]:  # An end token that the tokenizer adds covers no text.
        del ids[-1], offsets[-1]
    targets = []
    for start, end in request.targets:
        first = bisect.bisect_right(offsets, len(head) + start, key=lambda span: span[1])
        stop = bisect.bisect_left(offsets, len(head) + end, key=lambda span: span[0])
        stop = max(stop, first + 1)
        # Some tokenizers leave a token's leading space out of its offsets, so it begins where the one before ends.
        covered = text[offsets[first - 1][1] : offsets[stop - 1][1]]
        targets.append(TargetTokens(range(first, stop), len(covered.encode())))
    return Reading(ids, targets)


def score_together(
    requests: Sequence[Request], score: Callable[[Sequence[Request]], Iterator[tuple[int, Reply]]]
) -> Iterator[tuple[int, Reply]]:
    """Score the requests that have the same text in one pass. The first of them gets its usage."""
    by_text = defaultdict(list)
    for index, request in enumerate(requests):
        by_text[tuple(message["content"] for message in request.messages), request.continuation].append(index)
    groups = list(by_text.values())
    passes = []
    for indices in groups:
        targets = tuple(sorted({target for index in indices for target in requests[index].targets}))
        passes.append(replace(requests[indices[0]], targets=targets))
    for number, reply in score(passes):
        scores = dict(zip(passes[number].targets, reply.targets, strict=False))
        for index in groups[number]:
            own = [] if reply.failure else [scores[target] for target in requests[index].targets]
            yield index, replace(reply, targets=own, usage=reply.usage if index == groups[number][0] else {})
