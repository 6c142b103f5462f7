"""The questions chosen so far: the counts that steer the choice of the next, and the rows that they become."""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

from more_itertools import map_reduce, roundrobin

from dataset_builder.caching import TokenCounter
from dataset_builder.languages.python.units import Unit
from dataset_builder.suites.longcodeu.context import Span
from dataset_builder.suites.suite import UNSCORABLE, Row, reference_fault
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.sample import WINDOWS, Anchor, Entry
from lm_eval_longcode.core.tokens import CHARACTERS_PER_TOKEN
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.longcodeu.rendering import ContextRow, LongCodeURow, ProjectRow, render_sample
from lm_eval_longcode.suites.longcodeu.suite import LONGCODEU
from lm_eval_longcode.suites.stored import AnchorRow, sample_hash

DEPTH_BINS = 10
MAX_IMBALANCE = 4  # between the hard and the easy questions of a task
WINDOW_SHARE = 0.97
REPLY_SHARE = 2 / 3
QUESTION_TOKENS = 230  # the preamble and the wording around an anchor
MAX_SLACK = 0.25  # of the window, by which a context may stay under its limit


@dataclass
class Question:
    kind: str
    subject: Hashable  # what may not be asked about twice in a task
    anchor: AnchorRow
    gold: list[Span]
    neutral: list[Span] = field(default_factory=list)
    elsewhere: list[str] = field(default_factory=list)
    is_ranked: bool = False  # whether gold is in an order of its own, and not in the context's
    is_hard: bool = False  # whether it has its task's harder trait, as half of a bucket should
    unused_f1: float = 0.0  # the score of listing the functions that nothing uses


def source_anchor(unit: Unit) -> AnchorRow:
    """Return the anchor of a question that shows a function's source."""
    function = unit.function
    return AnchorRow(path=function.path, qualname=function.qualname, span=[function.start, function.end])


def signature_anchor(unit: Unit) -> AnchorRow:
    """Return the anchor of a question that shows a function's signature and docstring."""
    function = unit.function
    return AnchorRow(path=function.path, qualname=function.qualname, span=[function.start, function.doc_end])


class Measured(NamedTuple):
    question: Question
    entry: Entry  # without its ids, until it is written
    row: LongCodeURow


class Tables:
    """What all buckets share."""

    def __init__(self, count: TokenCounter) -> None:
        self.count = count
        self.asked: set[Hashable] = set()
        self.dropped: Counter[str] = Counter()
        self.projects: defaultdict[str, ProjectRow] = defaultdict(lambda: ProjectRow(edits={}, pages=[]))
        self.contexts: dict[str, ContextRow] = {}
        self.rows: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)  # by kind and length

    def samples(self, kind: str) -> list[Row]:
        """Return a task's rows. Buckets take turns, and so do contexts, so that any prefix is balanced."""
        cells = (map_reduce(self.rows[kind, length], lambda row: row["context_id"]) for length in WINDOWS)
        return list(roundrobin(*(roundrobin(*by_context.values()) for by_context in cells)))


class Ledger:
    """The sizes and the counts of one bucket."""

    def __init__(self, length: str, target: int, tables: Tables) -> None:
        self.length = length
        self.target = target
        self.tables = tables
        self._window, self._budget = WINDOWS[length], LONGCODEU.budgets[length]
        self.min_tokens = self._window // 2 - self._budget  # of a context
        self.max_tokens = int(WINDOW_SHARE * self._window) - self._budget - QUESTION_TOKENS
        self.max_answer_characters = int(REPLY_SHARE * self._budget * CHARACTERS_PER_TOKEN)
        self.counts: Counter[str] = Counter()
        self.by_repo: Counter[tuple[str, str]] = Counter()
        self.unused_f1_sum: defaultdict[str, float] = defaultdict(float)
        self._hard: Counter[str] = Counter()
        self._depths: Counter[tuple[str, int]] = Counter()

    def random_limit(self, rng: random.Random) -> int:
        return self.max_tokens - int(rng.uniform(0, MAX_SLACK) * self._window)

    def is_new(self, kind: str, subject: Hashable) -> bool:
        return (kind, subject) not in self.tables.asked

    def wants_hard(self, kind: str) -> bool:
        return 2 * self._hard[kind] <= self.counts[kind]

    def keeps_balance(self, kind: str, is_hard: bool) -> bool:
        """Whether one more such question keeps its half within half of the target, and near the other half."""
        hard, easy = self._hard[kind], self.counts[kind] - self._hard[kind]
        same, other = (hard, easy) if is_hard else (easy, hard)
        return same < (self.target + 1) // 2 and same - other < MAX_IMBALANCE

    def count_at_depth(self, kind: str, depth: float) -> int:
        return self._depths[kind, _depth_bin(depth)]

    def add(self, question: Question, repo: str, depth: float) -> None:
        kind = question.kind
        self.tables.asked.add((kind, question.subject))
        self.counts[kind] += 1
        self.by_repo[kind, repo] += 1
        self.unused_f1_sum[kind] += question.unused_f1
        self._depths[kind, _depth_bin(depth)] += 1
        if question.is_hard:
            self._hard[kind] += 1

    def drop(self, task: str, reason: str) -> None:
        self.tables.dropped[f"{task}: {reason}"] += 1

    def measure(self, question: Question, repo: str, row: LongCodeURow, context: str, shown: Anchor) -> Measured | None:
        """Add a question's sizes and hash, or drop it."""
        kind, count = question.kind, self.tables.count
        entry = Entry("", kind, repo, language="python", context_id="", max_gen_toks=self._budget, length=self.length)
        sample = render_sample(entry, row, context, shown)
        head = sample.preamble + context
        tokens = count(head) + count.after(head, sample.question)
        if count(sample.reference) > REPLY_SHARE * self._budget:
            self.drop(kind, "answer too long for the budget")
        elif not self._window / 2 < tokens + self._budget <= WINDOW_SHARE * self._window:
            self.drop(kind, "prompt outside the bucket")
        elif reference_fault(sample):
            self.drop(kind, UNSCORABLE)
        else:
            middle = sum(start + end for start, end in row["gold"]) / 2 / len(row["gold"])
            depth = round(middle / len(context.encode()), 4) if KINDS[kind].has_depth else None
            entry = replace(entry, prompt_tokens=tokens, depth=depth)
            return Measured(question, entry, {**row, "hash": sample_hash(sample)})
        return None

    def write(self, context_row: ContextRow, context: str, samples: Sequence[Measured]) -> int:
        """Store a context with its samples, and return their number."""
        context_id = f"{self.length}-{text_hash(context)[:10]}"
        self.tables.contexts[context_id] = {**context_row, "hash": text_hash(context)}
        for question, entry, row in samples:
            ids = {"id": f"{entry.kind}-{self.length}-{self.counts[entry.kind]:03d}", "context_id": context_id}
            self.tables.rows[entry.kind, self.length].append({**asdict(entry), **ids, **row})
            self.add(question, entry.repo, entry.depth or 0)
        return len(samples)


def _depth_bin(depth: float) -> int:
    return min(DEPTH_BINS - 1, int(depth * DEPTH_BINS))
