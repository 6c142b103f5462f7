"""What fits a window, and the tokens that a run will be billed for, by the providers' cache rules."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tqdm import tqdm

from lm_eval_longcode.core.tokens import CHARACTERS_PER_TOKEN, Encode, PrefixEncoder, common_length
from lm_eval_longcode.datasets import Dataset, Entry
from lm_eval_longcode.errors import LongcodeError, SampleError
from lm_eval_longcode.runner.bill import Prices
from lm_eval_longcode.runner.choosing import ChosenTask, by_context
from lm_eval_longcode.runner.jobs import EVIDENCE_TOKENS, Job
from lm_eval_longcode.runner.prompt_cache import MIN_CACHED_TOKENS
from lm_eval_longcode.suites import Suite, kinds_of

# A dataset stores the tokens of whole prompts only. These stand in for the rest; docs/planning.md gives their errors.
SHORTEST_QUESTION_TOKENS = 80  # of the questions about one context
NO_CONTEXT_TOKENS = 40  # the preamble, and what stands in for the context
AGENT_PROMPT_TOKENS = 600
PROBE_TOKENS = 500  # of one sample that is scored by likelihood


class PromptSize(NamedTuple):
    task: ChosenTask
    entry: Entry
    tokens: int | None  # None if the sample cannot be loaded
    shared: int = 0  # how many of them begin the other prompts of its group too
    group: str | None = None


def stored_sizes(chosen: Sequence[ChosenTask]) -> Iterator[PromptSize]:
    """Yield each sample's size without loading it."""
    for task in chosen:
        for entry in task.entries:
            yield _stored_size(task, entry)


def _stored_size(task: ChosenTask, entry: Entry) -> PromptSize:
    suite = task.selection.task.kind.suite
    options = task.setup.options
    if suite.is_agent or task.setup.has_tools:
        return PromptSize(task, entry, AGENT_PROMPT_TOKENS)
    if entry.prompt_tokens is None:
        raise LongcodeError(f"{task.name} has no stored token counts. Give the model's with --tokenizer.")
    if suite.is_likelihood:
        tokens = PROBE_TOKENS if options.context == "none" else entry.prompt_tokens
        return PromptSize(task, entry, tokens, group=entry.context_id)
    whole_context = _context_tokens(task.selection.dataset, suite)[entry.context_id]
    question = entry.prompt_tokens - whole_context
    shown = {"none": NO_CONTEXT_TOKENS, "retrieved": options.retrieved_tokens, "evidence": EVIDENCE_TOKENS}
    context = min(whole_context, shown.get(options.context, whole_context))
    if options.layout == "paper":
        return PromptSize(task, entry, context + 2 * question)
    if options.context != "full":
        return PromptSize(task, entry, context + question)
    return PromptSize(task, entry, context + question, context, entry.context_id)


@functools.lru_cache(maxsize=8)
def _context_tokens(dataset: Dataset, suite: Suite) -> dict[str, int]:
    """Return about how many tokens each context has, from its shortest prompt in any task of the suite."""
    prompts = defaultdict(list)
    for kind in kinds_of(suite):
        for entry in dataset.entries(kind.name):
            prompts[entry.context_id].append(entry.prompt_tokens or 0)
    return {context_id: max(0, min(tokens) - SHORTEST_QUESTION_TOKENS) for context_id, tokens in prompts.items()}


def counted_sizes(chosen: Sequence[ChosenTask], encode: Encode) -> Iterator[PromptSize]:
    """Load each sample and count its first prompt. A context is tokenised once."""
    prefixes = PrefixEncoder(encode)
    for questions in tqdm(by_context(chosen), "Counting tokens", unit="context", mininterval=1):
        counted = []
        groups = defaultdict(list)
        for task, entry in questions:
            try:
                request = Job(task.selection.dataset, entry, task.setup).start().request
            except SampleError:
                yield PromptSize(task, entry, None)
                continue
            assert request is not None
            prompt = request.messages[-1]["content"] or ""
            ids = prefixes(prompt + request.continuation, len(prompt) - request.unshared if request.group else 0)
            counted.append(PromptSize(task, entry, len(ids), group=request.group))
            groups[request.group].append(ids)
        shared = {group: common_length(min(prompts), max(prompts)) for group, prompts in groups.items() if group}
        yield from (size._replace(shared=shared.get(size.group or "", 0)) for size in counted)


# The low end of an agent's range: a few turns, each of which adds a call and a small result.
SHORT_EPISODE_TURNS = 3
SHORT_TURN_TOKENS = 300


class Tokens(NamedTuple):
    """One request's tokens, by the line of the bill that they stand on."""

    plain: float = 0  # prompt tokens that no cache touches
    cache_write: float = 0
    cache_read: float = 0
    reply: float = 0


PROMPT_PARTS = ("plain", "cache_write", "cache_read")


@dataclass(frozen=True)
class Bill:
    """The tokens of some requests, by their part and by whether their request pays the prices of a long prompt."""

    tokens: dict[tuple[str, bool], float] = field(default_factory=dict)

    @classmethod
    def of(cls, request: Tokens, long_above: int | None) -> Bill:
        is_long = long_above is not None and sum(request) - request.reply > long_above
        return cls({(part, is_long): count for part, count in request._asdict().items()})

    def __add__(self, other: Bill) -> Bill:
        return Bill({key: self.tokens.get(key, 0) + other.tokens.get(key, 0) for key in self.tokens | other.tokens})

    def count(self, parts: Collection[str] = Tokens._fields) -> float:
        return sum(count for (part, _), count in self.tokens.items() if part in parts)

    def cost(self, prices: Prices, parts: Collection[str] = Tokens._fields, priced_as: str | None = None) -> float:
        total = 0.0
        for (part, is_long), count in self.tokens.items():
            if part in parts:
                total += count * getattr(prices.long if is_long else prices.usual, priced_as or part)
        return total / 1e6


@dataclass(frozen=True)
class Cell:
    """Some samples' part in a run. `low` has no replies and short episodes; `high`, whole budgets and long ones."""

    samples: int = 0
    fit: int = 0
    low: Bill = field(default_factory=Bill)
    high: Bill = field(default_factory=Bill)

    def __add__(self, other: Cell) -> Cell:
        return Cell(self.samples + other.samples, self.fit + other.fit, self.low + other.low, self.high + other.high)


class Limits(NamedTuple):
    window: int | None = None
    template_tokens: int = 0  # what the chat template adds to a prompt
    budget: int | None = None  # replaces each sample's own


def plan(sizes: Iterable[PromptSize], limits: Limits) -> dict[tuple[str, str | None], Cell]:
    """Return a cell for each task's name and length."""
    cells: dict[tuple[str, str | None], Cell] = defaultdict(Cell)
    fitting = []
    for size in sizes:
        cells[size.task.name, size.entry.length] += Cell(samples=1, fit=int(fits(size, limits)))
        if fits(size, limits):
            fitting += [size] * size.task.repeats
    requests = Counter(size.group for size in fitting)
    for size in fitting:
        if size.task.setup.has_tools:
            cell = _agent_episode(size, limits)
        elif _is_likelihood(size):
            cell = _context_and_twin(size, requests[size.group])
        else:
            cell = _single_turn(size, requests[size.group], limits)
        cells[size.task.name, size.entry.length] += cell
    return dict(cells)


def _is_likelihood(size: PromptSize) -> bool:
    return size.task.selection.task.kind.suite.is_likelihood


def _budget(size: PromptSize, limits: Limits) -> int:
    return limits.budget or size.task.setup.budget or size.entry.max_gen_toks


def fits(size: PromptSize, limits: Limits) -> bool:
    if size.tokens is None:
        return False
    added = 0 if _is_likelihood(size) else limits.template_tokens + _budget(size, limits)
    return limits.window is None or size.tokens + added <= limits.window


def _is_cached(size: PromptSize, tokens: int) -> bool:
    return size.task.setup.options.prompt_cache != "off" and tokens >= MIN_CACHED_TOKENS


def _single_turn(size: PromptSize, questions: int, limits: Limits) -> Cell:
    """A context that several questions share is written once, and they bear that evenly."""
    shared = size.shared if questions > 1 and _is_cached(size, size.shared) else 0
    plain = (size.tokens or 0) + limits.template_tokens - shared
    prompt = Tokens(plain, cache_write=shared / questions, cache_read=shared - shared / questions)
    long_above = size.task.setup.options.long_above
    with_reply = prompt._replace(reply=_budget(size, limits))
    return Cell(low=Bill.of(prompt, long_above), high=Bill.of(with_reply, long_above))


def _context_and_twin(size: PromptSize, samples: int) -> Cell:
    """Each of the two texts is one request for all the samples that share it, and nothing is generated."""
    options = size.task.setup.options
    tokens = size.tokens or 0
    if options.context == "none":
        bill = Bill.of(Tokens(plain=tokens), options.long_above)
    else:
        is_long = options.long_above is not None and tokens > options.long_above
        bill = Bill({("plain", is_long): 2 * tokens / samples})
    return Cell(low=bill, high=bill)


def _agent_episode(size: PromptSize, limits: Limits) -> Cell:
    """The long episode takes every turn, and each adds a whole reply budget and one tool result of the largest size."""
    rules = size.task.setup.wording.agent
    max_turns = size.task.setup.options.max_turns
    assert rules is not None
    first = (size.tokens or 0) + limits.template_tokens
    budget = _budget(size, limits)
    long_turn_tokens = budget + rules.tree.max_result // CHARACTERS_PER_TOKEN

    def prompts(turns: int, growth: int) -> list[int]:
        """Once the history fills the window, one more turn asks for the answer."""
        tokens = [first + turn * growth for turn in range(turns)]
        fitting = [count for count in tokens if limits.window is None or count + budget <= limits.window]
        return fitting if fitting == tokens else [*fitting, fitting[-1]]

    short = prompts(min(max_turns, SHORT_EPISODE_TURNS), SHORT_TURN_TOKENS)
    long = prompts(max_turns, long_turn_tokens)
    return Cell(low=_history_bill(size, short, 0), high=_history_bill(size, long, budget))


def _history_bill(size: PromptSize, prompts: Sequence[int], reply: int) -> Bill:
    """Each turn reads the previous turn's prompt from the cache, and writes what is new."""
    total = Bill()
    cached = 0
    for tokens in prompts:
        turn = Tokens(plain=tokens, reply=reply)
        if len(prompts) > 1 and _is_cached(size, tokens):
            turn = Tokens(cache_write=tokens - cached, cache_read=cached, reply=reply)
            cached = tokens
        total += Bill.of(turn, size.task.setup.options.long_above)
    return total
