"""A question before it is placed, and the running counts that steer the choice of the next."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from dataset_builder.languages.python.units import Unit
from dataset_builder.longcodeu.context import Span
from lm_eval_longcode.suites.rows import AnchorRow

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
