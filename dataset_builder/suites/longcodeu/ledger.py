"""The questions chosen so far: the counts that steer the choice of the next, and the rows that they become."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

from more_itertools import roundrobin

from dataset_builder.caching import TokenCounter
from dataset_builder.languages.python.units import Unit
from dataset_builder.suites.longcodeu.context import Span
from dataset_builder.suites.suite import UNSCORABLE, Row, reference_fault
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.sample import WINDOWS, Anchor, Entry
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.longcodeu.rendering import ContextRow, LongCodeURow, ProjectRow, render_sample
from lm_eval_longcode.suites.longcodeu.suite import LONGCODEU
from lm_eval_longcode.suites.stored import AnchorRow, sample_hash

DEPTH_BINS = 10
MAX_IMBALANCE = 4  # between the hard and the easy questions of a task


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


class Ledger:
    """The counts of one bucket. `asked` and `dropped` are shared by all buckets."""

    def __init__(self, length: str, target: int, asked: set[Hashable], dropped: Counter[str]) -> None:
        self.length = length
        self.target = target
        self._asked = asked
        self.dropped = dropped
        self.counts: Counter[str] = Counter()
        self.by_repo: Counter[tuple[str, str]] = Counter()
        self.unused_f1_sum: defaultdict[str, float] = defaultdict(float)
        self._hard: Counter[str] = Counter()
        self._depths: Counter[tuple[str, int]] = Counter()

    def is_new(self, kind: str, subject: Hashable) -> bool:
        return (kind, subject) not in self._asked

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
        self._asked.add((kind, question.subject))
        self.counts[kind] += 1
        self.by_repo[kind, repo] += 1
        self.unused_f1_sum[kind] += question.unused_f1
        self._depths[kind, _depth_bin(depth)] += 1
        if question.is_hard:
            self._hard[kind] += 1

    def drop(self, task: str, reason: str) -> None:
        self.dropped[f"{task}: {reason}"] += 1


def _depth_bin(depth: float) -> int:
    return min(DEPTH_BINS - 1, int(depth * DEPTH_BINS))


BUDGETS = LONGCODEU.budgets
WINDOW_SHARE = 0.97
REPLY_SHARE = 2 / 3
QUESTION_TOKENS = 230  # the preamble and the wording around an anchor


class UnusableQuestionError(Exception):
    """The message is the reason under which the question is counted as dropped."""


class Measured(NamedTuple):
    entry: Entry  # without its ids, which `Writer.add` gives
    row: LongCodeURow


def context_range(length: str) -> tuple[int, int]:
    """Return the fewest and the most tokens that a context of this bucket should have."""
    window = WINDOWS[length]
    budget = BUDGETS[length]
    return window // 2 - budget, int(WINDOW_SHARE * window) - budget - QUESTION_TOKENS


class Writer:
    def __init__(self, count: TokenCounter) -> None:
        self._count = count
        self.projects: defaultdict[str, ProjectRow] = defaultdict(lambda: ProjectRow(edits={}, pages=[]))
        self.contexts: dict[str, ContextRow] = {}
        self._cells: defaultdict[tuple[str, str], list[Measured]] = defaultdict(list)  # by kind and length

    def measure(self, kind: str, length: str, repo: str, row: LongCodeURow, context: str, anchor: Anchor) -> Measured:
        """Add a question's sizes and hash, or raise `UnusableQuestionError`."""
        budget = BUDGETS[length]
        entry = Entry(id="", kind=kind, repo=repo, language="python", context_id="", max_gen_toks=budget, length=length)
        sample = render_sample(entry, row, context, anchor)
        if self._count(sample.reference) > REPLY_SHARE * budget:
            raise UnusableQuestionError("answer too long for the budget")
        head = sample.preamble + context
        tokens = self._count(head) + self._count.after(head, sample.question)
        if not WINDOWS[length] / 2 < tokens + budget <= WINDOW_SHARE * WINDOWS[length]:
            raise UnusableQuestionError("prompt outside the bucket")
        if reference_fault(sample):
            raise UnusableQuestionError(UNSCORABLE)
        middle = sum(start + end for start, end in row["gold"]) / 2 / len(row["gold"])
        depth = round(middle / len(context.encode()), 4) if KINDS[kind].has_depth else None
        return Measured(replace(entry, prompt_tokens=tokens, depth=depth), {**row, "hash": sample_hash(sample)})

    def add(self, length: str, context_row: ContextRow, context: str, samples: Sequence[Measured]) -> None:
        context_id = f"{length}-{text_hash(context)[:10]}"
        self.contexts[context_id] = {**context_row, "hash": text_hash(context)}
        for entry, row in samples:
            cell = self._cells[entry.kind, length]
            cell.append(
                Measured(replace(entry, id=f"{entry.kind}-{length}-{len(cell):03d}", context_id=context_id), row)
            )

    def samples(self, kind: str) -> list[Row]:
        """Return a task's rows. Buckets take turns, and so do contexts, so that any prefix is balanced."""
        cells = []
        for length in WINDOWS:
            by_context = defaultdict(list)
            for sample in self._cells[kind, length]:
                by_context[sample.entry.context_id].append(sample)
            cells.append(roundrobin(*by_context.values()))
        return [{**asdict(entry), **row} for entry, row in roundrobin(*cells)]
