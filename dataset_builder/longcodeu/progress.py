"""The progress of composing, against the samples that the sources can still give."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from more_itertools import roundrobin
from tqdm import tqdm

from dataset_builder.longcodeu.ledger import Ledger

# There is no estimate of the time left: a cell that cannot be filled ends early, and only trying shows which.
_FORMAT = "{l_bar}{bar}| {n_fmt} of at most {total_fmt} samples [{elapsed}]"


@dataclass
class Supplier:
    """Fills some tasks' cells of one bucket."""

    contexts: Iterator[int]  # writes one context at each step
    ledger: Ledger
    subjects: Mapping[str, int]  # by kind, how many things the projects that are large enough have to ask about
    has_ended: bool = False

    def steps(self) -> Iterator[int]:
        yield from self.contexts
        self.has_ended = True
        yield 0

    def written(self, kind: str) -> int:
        return self.ledger.counts[kind] if kind in self.subjects else 0

    def most(self, kind: str) -> int:
        if self.has_ended:
            return self.written(kind)
        return max(self.written(kind), min(self.ledger.target, self.subjects.get(kind, 0)))


def possible_samples(suppliers: Sequence[Supplier], kinds: Sequence[str]) -> int:
    """Return an upper bound. Nothing is asked about twice, so the buckets share a task's subjects."""
    total = 0
    for kind in kinds:
        subjects = max(supplier.subjects.get(kind, 0) for supplier in suppliers)
        written = sum(supplier.written(kind) for supplier in suppliers)
        total += max(written, min(subjects, sum(supplier.most(kind) for supplier in suppliers)))
    return total


def run_suppliers(suppliers: Sequence[Supplier], kinds: Sequence[str]) -> None:
    """Let the buckets take turns, so that the first does not use up a small project's anchors."""
    with tqdm(desc="Composing", total=possible_samples(suppliers, kinds), bar_format=_FORMAT) as bar:
        for _ in roundrobin(*(supplier.steps() for supplier in suppliers)):
            bar.total = possible_samples(suppliers, kinds)
            bar.update(sum(supplier.written(kind) for supplier in suppliers for kind in kinds) - bar.n)
