"""What fits a window, the tokens that a run will be billed for, and what a sum of money buys."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tqdm import tqdm

from lm_eval_longcode.agent.tools import MAX_RESULT
from lm_eval_longcode.core.bill import MIN_CACHED_TOKENS, Bill, Lines, Prices
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.core.tokens import CHARACTERS_PER_TOKEN, Encode, PrefixEncoder, common_length
from lm_eval_longcode.datasets import Dataset, Entry
from lm_eval_longcode.datasets.subsets import quick_ids
from lm_eval_longcode.errors import LongcodeError, SampleError
from lm_eval_longcode.runner.choosing import ChosenTask, by_context
from lm_eval_longcode.runner.jobs import EVIDENCE_TOKENS
from lm_eval_longcode.suites import Suite, kinds_of
from lm_eval_longcode.suites.kind import PERCENT

# A dataset stores the tokens of whole prompts only. These stand in for the rest; docs/planning.md gives their errors.
SHORTEST_QUESTION_TOKENS = 80  # of the questions about one context
NO_CONTEXT_TOKENS = 40  # the preamble, and what stands in for the context
AGENT_PROMPT_TOKENS = 600
PROBE_TOKENS = 500  # of one sample that is scored by likelihood
# The low end of an agent's range: a few turns, each of which adds a call and a small result.
SHORT_EPISODE_TURNS = 3
SHORT_TURN_TOKENS = 300
# The parts of the variance of a sample's score that go with its project, with its question at every length, and with
# the sample alone. They are those of a model in the middle of the scale; docs/planning.md compares them with real runs.
_PROJECT_VARIANCE = 0.008
_QUESTION_VARIANCE = 0.07
_SAMPLE_VARIANCE = 0.07


class PromptSize(NamedTuple):
    task: ChosenTask
    entry: Entry
    tokens: int | None  # None if the sample cannot be loaded
    shared: int = 0  # how many of them begin the other prompts of its group too
    group: str | None = None

    @property
    def budget(self) -> int:
        return self.task.setup.budget or self.entry.max_gen_toks


def stored_sizes(chosen: Sequence[ChosenTask]) -> list[PromptSize]:
    """Return each sample's size without loading it."""
    return [_stored_size(task, entry) for task in chosen for entry in task.entries]


def _stored_size(task: ChosenTask, entry: Entry) -> PromptSize:
    suite, options = task.suite, task.setup.options
    if suite.is_agent or task.setup.has_tools:
        return PromptSize(task, entry, AGENT_PROMPT_TOKENS)
    if entry.prompt_tokens is None:
        raise LongcodeError(f"{task.name} has no stored token counts. Give the model's with --tokenizer.")
    if not suite.has_replies:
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


def counted_sizes(chosen: Sequence[ChosenTask], encode: Encode) -> list[PromptSize]:
    """Load each sample and count its first prompt. A context is tokenised once."""
    prefixes = PrefixEncoder(encode)
    sizes = {(task.name, entry.id): PromptSize(task, entry, None) for task in chosen for entry in task.entries}
    for questions in tqdm(by_context(chosen), "Counting tokens", unit="context", mininterval=1):
        groups: dict[str | None, dict[tuple[str, str], list[int]]] = defaultdict(dict)
        for task, entry in questions:
            with contextlib.suppress(SampleError):
                job = task.job(entry)
                request = job.request(job.start())
                prompt = request.messages[-1]["content"] or ""
                ids = prefixes(prompt + request.continuation, len(prompt) - request.unshared if request.group else 0)
                groups[entry.context_id if request.targets else request.group][task.name, entry.id] = ids
        for group, prompts in groups.items():
            shared = common_length(min(prompts.values()), max(prompts.values())) if group else 0
            for key, ids in prompts.items():
                sizes[key] = sizes[key]._replace(tokens=len(ids), shared=shared, group=group)
    return list(sizes.values())


@dataclass
class Cell:
    """Some samples' part in a run. `low` has no replies and short episodes; `high`, whole budgets and long ones."""

    samples: int = 0
    fit: int = 0
    low: Counter[Lines] = field(default_factory=Counter)
    high: Counter[Lines] = field(default_factory=Counter)

    def __add__(self, other: Cell) -> Cell:
        return Cell(self.samples + other.samples, self.fit + other.fit, self.low + other.low, self.high + other.high)


class Limits(NamedTuple):
    window: int | None = None
    template_tokens: int = 0  # what the chat template adds to a prompt

    def fits(self, size: PromptSize) -> bool:
        added = self.template_tokens + size.budget if size.task.suite.has_replies else 0
        return size.tokens is not None and size.tokens + added <= (self.window or math.inf)


def plan(sizes: Iterable[PromptSize], limits: Limits) -> dict[tuple[str, str | None], Cell]:
    """Return a cell for each task's name and length."""
    cells: dict[tuple[str, str | None], Cell] = defaultdict(Cell)
    fitting = []
    for size in sizes:
        cell = cells[size.task.name, size.entry.length]
        cell.samples += 1
        if limits.fits(size):
            cell.fit += 1
            fitting += [(size, cell)] * size.task.repeats
    questions = Counter(size.group for size, _ in fitting)
    for size, cell in fitting:
        low, high = _bills(size, questions[size.group] if size.group else 1, limits)
        cell.low.update(low)
        cell.high.update(high)
    return dict(cells)


def _bills(size: PromptSize, questions: int, limits: Limits) -> tuple[Bill, Bill]:
    """Return the two ends of a sample's bill. What a context's questions share, they bear evenly."""
    setup, tokens = size.task.setup, size.tokens or 0
    if not size.task.suite.has_replies:  # The context and its twin are one request each, and nothing is generated.
        bill = {Lines(plain=tokens): 1 if setup.options.context == "none" else 2 / questions}
        return bill, bill
    tokens, budget = tokens + limits.template_tokens, size.budget
    if setup.has_tools:
        # The long episode takes every turn, and each adds a whole reply budget and one tool result of the largest size.
        turns, long_turn = setup.options.max_turns, budget + MAX_RESULT // CHARACTERS_PER_TOKEN
        room = (limits.window or math.inf) - budget
        short = [tokens + turn * SHORT_TURN_TOKENS for turn in range(min(turns, SHORT_EPISODE_TURNS))]
        long = [tokens + turn * long_turn for turn in range(turns)]
        return Counter(_turns(size, short, room, 0)), Counter(_turns(size, long, room, budget))
    shared = size.shared if questions > 1 and _is_cached(size, size.shared) else 0
    prompt = Lines(tokens - shared, cache_write=shared / questions, cache_read=shared - shared / questions)
    return {prompt: 1}, {prompt._replace(reply=budget): 1}


def _is_cached(size: PromptSize, tokens: int) -> bool:
    return size.task.setup.options.prompt_cache != "off" and tokens >= MIN_CACHED_TOKENS


def _turns(size: PromptSize, prompts: list[int], room: float, reply: int) -> Iterator[Lines]:
    """Each turn reads the previous turn's prompt from the cache, and writes what is new."""
    fitting = [tokens for tokens in prompts if tokens <= room]
    if fitting != prompts:  # Once the history fills the window, one more turn asks for the answer.
        fitting.append(fitting[-1])
    cached = 0
    for tokens in fitting:
        if len(fitting) > 1 and _is_cached(size, tokens):
            yield Lines(cache_write=tokens - cached, cache_read=cached, reply=reply)
            cached = tokens
        else:
            yield Lines(plain=tokens, reply=reply)


class Offer(NamedTuple):
    """One way to run some tasks of one suite."""

    group: str
    subset: str
    lengths: tuple[str, ...]
    samples: int  # those that fit the window
    low: float  # the cost with no replies and short episodes
    high: float  # with whole reply budgets and long episodes
    margin: float | None  # half the width of the 95% interval to expect


def offers(
    sizes: Sequence[PromptSize], subsets: Sequence[str], limit: int | None, limits: Limits, prices: Prices
) -> Iterator[Offer]:
    """Yield one suite's offers, the best first: that which reaches the longest length, with the most samples."""
    task = sizes[0].task.selection.task
    present = {size.entry.length for size in sizes if limits.fits(size)}
    every = tuple(length for length in WINDOWS if length in present)
    for lengths in [every[:end] for end in range(len(every), 0, -1)] or [()]:
        for subset in ["full"] if task.official else subsets:
            chosen = (size for size in sizes if size.entry.length in (*lengths, None) and _is_in(subset, size))
            of_tasks = itertools.groupby(chosen, lambda size: size.task.name)
            taken = [size for _, of_task in of_tasks for size in itertools.islice(of_task, limit) if limits.fits(size)]
            if taken:
                total = sum(plan(taken, limits).values(), Cell())
                margin = expected_margin([size.entry for size in taken]) if task.kind.suite.unit == PERCENT else None
                low, high = prices.cost(total.low), prices.cost(total.high)
                yield Offer(task.group, subset, lengths, len(taken), low, high, margin)


def _is_in(subset: str, size: PromptSize) -> bool:
    return subset == "full" or size.entry.id in quick_ids(size.task.selection.dataset, size.task.suite)


def spend(budget: float, suites: Sequence[Sequence[Offer]]) -> list[Offer]:
    """Buy, suite by suite, the best offer whose highest cost is within what is left."""
    bought: list[Offer] = []
    for of_suite in suites:
        left = budget - sum(offer.high for offer in bought)
        bought += [offer for offer in of_suite if offer.high <= left][:1]
    return bought


def expected_margin(entries: Sequence[Entry]) -> float | None:
    """Return about half the width of the interval that a report will give the mean score of these samples."""
    from scipy import special  # slow to import

    projects = Counter(entry.repo for entry in entries)
    questions = Counter(entry.question_id or entry.id for entry in entries)
    clusters = len(projects) if len(projects) > 1 else len(questions)
    if clusters < 3:
        return None
    variance = _QUESTION_VARIANCE * sum(count**2 for count in questions.values()) + _SAMPLE_VARIANCE * len(entries)
    if len(projects) > 1:
        variance += _PROJECT_VARIANCE * sum(count**2 for count in projects.values())
    return float(special.stdtrit(clusters - 1, 0.975)) * math.sqrt(variance) / len(entries)
