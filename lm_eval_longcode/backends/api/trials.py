"""What is learnt of a server once: what it tells of itself, and what trial requests show."""

import math
import re
import secrets
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

from lm_eval_longcode.backends.api.responses import IMPOSSIBLE_CHARACTERS_PER_TOKEN, MIN_WINDOW, as_cut, is_cut
from lm_eval_longcode.core.exchange import Message, Reply, Request
from lm_eval_longcode.scoring.replies import THOUGHT_START, final_text, reasoning_of

TRIAL = "This is a trial."  # Each trial's text begins so.
MIN_COUNT = 32  # a server that reports fewer prompt tokens does not count them
SAME_COUNT = 8  # tokens by which the counts of prompts that were cut alike may differ
_PADDING_DIGITS, _MOST_PADDING_TOKENS = 32, 128
_USUAL_TOKEN_RATIO = 0.7  # today's tokenizers need more than this share of the dataset's count
# Nats by which log-probabilities may differ between batches and kernels. A bfloat16 logit moves in steps of 0.125.
FIRST_TOKEN_NOISE, ECHO_NOISE = 0.15, 0.05
_ENGINES = ("vllm", "sglang", "llamacpp")  # as `owned_by` names them


class Card(NamedTuple):
    window: int | None = None
    trained_window: int | None = None
    engine: str = ""  # if it is one that users serve their own checkpoints with
    weights: str = ""  # their path
    replicas: int = 0  # if it tells them


def read_card(get: Callable[[str], Any], url: str, model: str) -> Card:
    """Read the pages beside `/completions`. A server that lists one model serves it under any name."""

    def page(path: str) -> Any:
        address, found = re.subn(r"/(chat/)?completions/?(?=\?|$)", f"/{path}", url)
        return get(address) if found else None

    def size(*keys: str) -> int | None:
        return next((told[key] for key in keys if isinstance(told.get(key), int) and told[key] > 0), None)

    match page("models"):
        case {"data": [dict(card)]}:
            pass
        case {"data": list(cards)}:
            card = next((card for card in cards if isinstance(card, dict) and card.get("id") == model), {})
        case _:
            return Card()
    told = card | (card["meta"] if isinstance(card.get("meta"), dict) else {})  # llama.cpp's
    windows = size("max_model_len", "context_length", "context_window", "n_ctx"), size("n_ctx_train")
    engine, replicas = card.get("owned_by"), 0
    if engine == "vllm":
        replicas = len(set(re.findall(r'\nvllm:num_requests_running\{.*\bengine="(\d+)"', str(page("../metrics")))))
    elif engine == "sglang" and isinstance(told := page("../get_server_info"), dict):
        replicas = (size("dp_size") or 0) * (size("attn_dp_size") or 1)
    return Card(*windows, engine, str(card.get("root") or ""), replicas) if engine in _ENGINES else Card(*windows)


class CutFinder:
    """Settles a doubtful count: the request goes again with a line before its text, which an honest count includes.

    A server that has read a prompt whole reads shorter ones whole, and one that cut a prompt to some count cuts
    others to it too. So a run, whose longest prompts go first, needs a trial or two.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ceilings: set[int] = set()
        self._longest_whole = {False: 0.0, True: 0.0}  # of one-turn prompts, and of episodes, whose sizes are rougher
        self._turns: dict[str | None, tuple[int, int]] = {}  # the characters and the count of each episode's last turn
        self._highest = [0, 0]  # of all counts, without and with the budget
        self._can_tell = True

    def judge(self, request: Request, reply: Reply, should_fit: bool, ask_padded: Callable[[str], Reply]) -> Reply:
        """Return the reply as cut, as whole, or as it is if that was not in doubt or the trial could not tell."""
        count, size = reply.usage.get("prompt_tokens", 0), request.rough_tokens + request.max_tokens
        whole = replace(reply, truncation_check="tokens" if reply.sent_tokens else "usage")
        with self._lock:
            expected = self._expected(request, count) * (_USUAL_TOKEN_RATIO if should_fit else 1)
            if count in self._ceilings and count != reply.sent_tokens:
                return as_cut(request, reply)
            is_low = MIN_COUNT <= count < (reply.sent_tokens - SAME_COUNT if reply.sent_tokens else expected)
            may_be_full = self._may_fill_window(request, count) and not (should_fit or reply.sent_tokens)
            if not (is_low or may_be_full):
                return reply
            if size <= self._longest_whole[request.continues] and not may_be_full:
                return whole
            was_cut = self._try(request, reply, ask_padded) if self._can_tell else None
            if was_cut is None:
                self._can_tell = False
                return reply
            if was_cut:
                return as_cut(request, reply)
            self._longest_whole[request.continues] = max(size, self._longest_whole[request.continues])
            return whole

    def _may_fill_window(self, request: Request, count: int) -> bool:
        """A small cut leaves a count that looks right, but is the highest so far and as round as a window."""
        sizes = [count, count + request.max_tokens]
        records = [size for size, highest in zip(sizes, self._highest, strict=True) if size > highest]
        self._highest = list(map(max, sizes, self._highest))
        is_round = any((size + SAME_COUNT // 2) % MIN_WINDOW <= SAME_COUNT for size in records)
        return is_round and MIN_WINDOW <= count < request.characters / 2

    def _expected(self, request: Request, count: int) -> int:
        """In an episode the count must grow with the history, or the server may have dropped the oldest messages."""
        if not request.continues:
            return request.rough_tokens
        characters, earlier_count = self._turns.get(request.prefix, (0, 0))
        self._turns[request.prefix] = request.characters, count
        growth = (request.characters - characters) // IMPOSSIBLE_CHARACTERS_PER_TOKEN
        return max(request.rough_tokens, earlier_count + growth if growth > 0 else 0)

    def _try(self, request: Request, reply: Reply, ask_padded: Callable[[str], Reply]) -> bool | None:
        """Tell whether the prompt was cut. No cache holds the random line, so the trial's count leaves nothing out."""
        count = reply.usage["prompt_tokens"]
        for lines in (1, 2):
            digits = " ".join(secrets.choice("0123456789") for _ in range(lines * _PADDING_DIGITS))
            trial = ask_padded(f"{TRIAL} {digits}\n")
            if trial.failure == "too_long":  # It refuses what does not fit.
                self._longest_whole = dict.fromkeys(self._longest_whole, math.inf)
                return False
            before, count = count, trial.usage.get("prompt_tokens", 0)
            if trial.failure or count < MIN_COUNT:
                return None
            if count in self._ceilings or abs(count - before) <= SAME_COUNT:
                if count < MIN_WINDOW:
                    return None
                self._ceilings.update((before, count) if abs(count - before) <= SAME_COUNT else ())
                return True
            if count - before <= _MOST_PADDING_TOKENS:  # Else the first count left out cached tokens.
                break
        return is_cut(request, max(before, count), reply.sent_tokens)


def easy_question(request: Request) -> Request:
    """Return the trial of reasoning, under a request's settings and with room to finish thinking."""
    messages: list[Message] = [{"role": "user", "content": f"{TRIAL} What is 2 + 3?"}]
    return Request(messages, max(1024, request.max_tokens), request.decoding, options=request.options)


def may_be_draft(reply: Reply) -> bool:
    """Tell whether the budget cut off a reply that shows no sign of reasoning."""
    return reply.finish_reason == "length" and bool(reply.text) and not (reply.reasoning or reasoning_of(reply.text))


def as_draft(reply: Reply) -> Reply:
    """Give the reply the opening of its reasoning, which stood in the server's chat template."""
    return replace(reply, text=THOUGHT_START + reply.text)


def closes_unopened_reasoning(text: str) -> bool:
    """Tell whether a reply holds the end of reasoning whose start stood in the server's chat template."""
    broken_end = reasoning_of(text).rstrip()[:-1]
    return bool(final_text(broken_end).strip())  # Had the reply opened it, all this would still be reasoning.


def likeliest_first_tokens(body: Any) -> list[float]:
    """Return their log-probabilities from a chat's or a completion's response, or none if it gives none."""
    match body:
        case {"choices": [{"logprobs": {"content": [{"top_logprobs": list(tokens)}, *_]}}]}:
            logprobs = [token.get("logprob") for token in tokens]
        case {"choices": [{"logprobs": {"top_logprobs": [dict(by_text), *_]}}]}:
            logprobs = list(by_text.values())
        case _:
            return []
    return sorted(value for value in logprobs if isinstance(value, (int, float)))


def is_same_model(saved: Mapping[str, Any], current: Mapping[str, Any] | None, noise: float) -> bool:
    """Compare two fingerprints: the path of the weights, and the log-probabilities of a trial."""
    if current is None or (saved["weights"], len(saved["logprobs"])) != (current["weights"], len(current["logprobs"])):
        return False
    differences = [abs(old - new) for old, new in zip(saved["logprobs"], current["logprobs"], strict=True)]
    return fmean(differences or [0]) <= noise
