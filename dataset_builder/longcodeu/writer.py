"""Turns chosen questions into a recipe's rows, measuring them as the plugin will render them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from more_itertools import roundrobin

from dataset_builder.core.reference import UNSCORABLE, reference_fault
from dataset_builder.core.rules import RULES
from dataset_builder.core.tokens import TokenCounter
from dataset_builder.suite import Row
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.sample import WINDOWS, Anchor, Entry
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.longcodeu.rendering import render_sample
from lm_eval_longcode.suites.rows import ContextRow, LongCodeURow, ProjectRow, sample_hash

BUDGETS = RULES.suites["longcodeu"].budgets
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
