"""Finds the prompts that a server cut without saying so."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from lm_eval_longcode.backends.api.responses import REASONING_FIELDS
from lm_eval_longcode.core.exchange import Reply, Request, TruncationCheck
from lm_eval_longcode.core.tokens import MAX_CHARACTERS_PER_TOKEN

MIN_WINDOW = 1024  # no server cuts a prompt that is shorter
CEILING_SLACK = 4  # tokens by which the counts of prompts that were cut alike may differ
_NEARBY = [step for step in range(-32, 33) if abs(step) > CEILING_SLACK]
_DIFFERENT_SIZE = 24  # tokens


class Counted(NamedTuple):
    size: int  # our figure for a prompt's tokens
    counted: int  # the server's
    budget: int


def find_ceilings(prompts: Sequence[Counted], window: int | None) -> Iterator[int]:
    """Yield such counts, less the coincidences that a large run is sure to have."""
    by_count = defaultdict(list)
    highest_by_budget: Counter[int] = Counter()
    for prompt in prompts:
        by_count[prompt.counted].append(prompt)
        highest_by_budget[prompt.budget] = max(highest_by_budget[prompt.budget], prompt.counted)
    for count, alike in by_count.items():
        sizes = {prompt.size for prompt in alike}
        if count < MIN_WINDOW or sizes == {count}:
            continue
        spread = max(sizes) - min(sizes)
        stands_out = len(sizes) > sum(len(by_count.get(count + step, ())) for step in _NEARBY)
        # Some servers cut a prompt to the window less its budget, so a smaller budget may get a higher count.
        budget = min(prompt.budget for prompt in alike)
        highest = max(top for other_budget, top in highest_by_budget.items() if other_budget >= budget)
        filling = [prompt for prompt in alike if _is_window(count, window) or _is_window(count + prompt.budget, window)]
        if highest > count + CEILING_SLACK:  # as when a server cuts an over-long prompt to half its window
            is_ceiling = stands_out and len(sizes) >= 3 and spread > 0.25 * count
        elif spread < _DIFFERENT_SIZE:
            is_ceiling = any(prompt.size > count for prompt in filling)
        else:
            is_common = 4 * len(alike) >= len(prompts)
            is_ceiling = bool(filling) or is_common or (stands_out and (len(sizes) >= 3 or spread > 0.15 * count))
        if is_ceiling:
            yield count


def _is_window(tokens: int, window: int | None) -> bool:
    """Tell whether a count is the known window or a power of two, or one less."""
    return any(size == window or size.bit_count() == 1 for size in (tokens, tokens + 1))


MIN_TOKEN_RATIO = 0.55  # few tokenizers need less than this share of our estimate for a prompt
MIN_EXACT_RATIO = 0.95  # the same, where we counted with the model's own tokenizer
IMPOSSIBLE_CHARACTERS_PER_TOKEN = 7  # no tokenizer packs a whole prompt so well
MIN_COUNT = 32  # a server that reports fewer prompt tokens does not count them
_CACHE_BLOCK = 256  # tokens; a server may read this much again of what it has cached
_WORD = re.compile(r"\w+")


@dataclass(eq=False)
class PromptCount:
    """What was sent in one request, and what the server counted."""

    size: int  # the prompt's tokens: exact, the dataset's count, or a low estimate
    is_exact: bool
    count: int  # 0 if the server gave none
    budget: int
    characters: int
    words: int  # counted only in episodes
    new_characters: int  # those that the server has not seen in an earlier request
    group: str | None
    is_later_turn: bool
    may_shrink: bool  # templates drop earlier reasoning once the user speaks again
    from_cache: bool
    # `partial` is a count that leaves out the tokens that the server had cached.
    finding: Literal["whole", "partial", "cut"] = "whole"
    context_was_read: bool = False  # another request shows that the server took this one's context whole

    @classmethod
    def of(cls, request: Request, reply: Reply) -> PromptCount:
        messages = request.messages
        replies = [number for number, message in enumerate(messages) if message["role"] == "assistant"]
        new_characters = request.unshared
        if replies:
            new_characters = sum(len(message["content"] or "") for message in messages[replies[-1] :])
        words = 0
        if request.continues:
            words = sum(len(_WORD.findall(message["content"] or "")) for message in messages)
        has_reasoning = any(field in message for message in messages for field in REASONING_FIELDS)
        count = reply.usage.get("prompt_tokens", 0)
        return cls(
            size=reply.sent_tokens or request.rough_tokens,
            is_exact=reply.sent_tokens is not None,
            count=count if count >= MIN_COUNT else 0,
            budget=request.max_tokens,
            characters=request.characters,
            words=words,
            new_characters=new_characters,
            group=request.group,
            is_later_turn=bool(replies),
            may_shrink=has_reasoning and messages[-1]["role"] == "user",
            from_cache=reply.from_cache,
            finding="cut" if reply.prompt_was_cut else "whole",
        )

    @property
    def is_low(self) -> bool:
        """Whether the count is lower than is usual for the whole prompt."""
        return self.count < (MIN_EXACT_RATIO if self.is_exact else MIN_TOKEN_RATIO) * self.size

    @property
    def is_too_low(self) -> bool:
        """Whether the count cannot be that of the whole prompt, by any tokenizer."""
        return self.is_low and (self.is_exact or self.count * IMPOSSIBLE_CHARACTERS_PER_TOKEN < self.characters)

    @property
    def counts_only_new_text(self) -> bool:
        return self.count <= self.new_characters // 2 + _CACHE_BLOCK

    @property
    def tokens(self) -> int:
        """The best figure for the whole prompt's tokens."""
        return self.count if self.count and self.finding == "whole" else self.size

    @property
    def check(self) -> TruncationCheck:
        if self.is_exact:
            return "tokens"
        if self.finding == "partial":
            return "usage" if self.context_was_read else "none"
        return "usage" if self.count and not self.is_low else "none"

    @property
    def detail(self) -> str:
        return f"The server cut a prompt of about {self.size} tokens to {self.count}."


class CutPromptGuard:
    """Takes in every reply of a run, those from the cache too, and gives each prompt its finding."""

    def __init__(self) -> None:
        self._prompts: list[PromptCount] = []
        self._omits_cached_tokens = False

    def add(self, prompt: PromptCount, earlier_turns: Sequence[PromptCount]) -> None:
        """Judge what cannot wait: an episode must not go on from a turn whose history was cut."""
        if not prompt.count:
            return
        self._prompts.append(prompt)
        if prompt.finding == "cut" or not (prompt.is_too_low or _failed_to_grow(prompt, earlier_turns)):
            return
        if prompt.is_later_turn:
            prompt.finding = "partial" if self._may_omit_history(prompt, earlier_turns) else "cut"
        elif prompt.counts_only_new_text or prompt.size < MIN_WINDOW:
            prompt.finding = "partial"
            self._omits_cached_tokens = True

    def _may_omit_history(self, prompt: PromptCount, earlier_turns: Sequence[PromptCount]) -> bool:
        if prompt.size < MIN_WINDOW:
            self._omits_cached_tokens = True
            return True
        has_counted_history = any(turn.is_later_turn and turn.finding == "whole" for turn in earlier_turns)
        return prompt.counts_only_new_text and (self._omits_cached_tokens or not has_counted_history)

    def finish(self, window: int | None) -> None:
        """Judge every prompt by all the others, so that their order does not matter."""
        first_turns = [prompt for prompt in self._prompts if not prompt.is_later_turn]
        for prompt in first_turns:
            if prompt.finding == "whole" and prompt.is_too_low:
                prompt.finding = "partial" if self._omits_cached_tokens else "cut"
        self._find_prompts_at_a_ceiling(window)
        # A count without the cached context says nothing of it, but the context's other questions may.
        cut_groups = {prompt.group for prompt in first_turns if prompt.finding == "cut"}
        read_groups = {prompt.group for prompt in first_turns if prompt.finding == "whole" and not prompt.is_low}
        for prompt in first_turns:
            if prompt.finding == "partial" and prompt.group:
                prompt.context_was_read = prompt.group in read_groups
                if prompt.group in cut_groups and not prompt.context_was_read:
                    prompt.finding = "cut"

    def _find_prompts_at_a_ceiling(self, window: int | None) -> None:
        prompts = [
            prompt
            for prompt in self._prompts
            if prompt.finding != "partial" or not (prompt.is_later_turn or prompt.counts_only_new_text)
        ]
        ceilings = {prompt.count for prompt in prompts if prompt.finding == "cut" and not prompt.is_later_turn}
        # The server may have been set up anew since it made the cached replies.
        for era in (prompts, [prompt for prompt in prompts if prompt.from_cache]):
            ceilings.update(find_ceilings([Counted(each.size, each.count, each.budget) for each in era], window))
        near_ceilings = {top + step for top in ceilings for step in range(-CEILING_SLACK, CEILING_SLACK + 1)}
        for prompt in prompts:
            if prompt.count >= (prompt.size if prompt.is_exact else prompt.characters):
                continue  # Nothing can be missing.
            if prompt.count in ceilings or (prompt.count in near_ceilings and prompt.size > prompt.count):
                prompt.finding = "cut"


def _failed_to_grow(prompt: PromptCount, earlier_turns: Sequence[PromptCount]) -> bool:
    """Tell whether the count grew much less than the history did, as when a server drops the oldest messages."""
    shorter = [turn for turn in earlier_turns if turn.count and turn.characters < prompt.characters]
    if not shorter or prompt.may_shrink:
        return False
    if any(turn.finding == "cut" for turn in earlier_turns):
        # The server is known to cut this episode, so a smaller shortfall is evidence enough.
        return prompt.count / prompt.characters < 0.95 * max(turn.count / turn.characters for turn in shorter)
    previous = max(shorter, key=lambda turn: turn.characters)
    # A word is at least one token, as a rule, however well white space and punctuation compress.
    new_words = prompt.words - previous.words
    least_growth = min(new_words, (prompt.characters - previous.characters) / MAX_CHARACTERS_PER_TOKEN)
    return prompt.count - previous.count <= 0.7 * least_growth
