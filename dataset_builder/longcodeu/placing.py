"""Writes the questions of one code context, if enough of them are usable."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from dataset_builder.longcodeu.context import Context
from dataset_builder.longcodeu.ledger import Ledger, Question
from dataset_builder.longcodeu.writer import Measured, UnusableQuestionError, Writer
from lm_eval_longcode.core.layout import file_spans
from lm_eval_longcode.suites.longcodeu.rendering import render_anchor, render_context
from lm_eval_longcode.suites.rows import ContextRow, LongCodeURow, ProjectRow

# The tasks of a family are asked together or not at all. It goes by the name of its first.
DRA, SRE = "dra_t1", "sre_t1"
FAMILIES = {
    DRA: ("dra_t1", "dra_t2"),
    SRE: ("sre_t1", "sre_t2"),
    "cu_p": ("cu_p",),
    "cu_dfa": ("cu_dfa",),
    "cu_sa": ("cu_sa",),
}


class Demand(NamedTuple):
    """What a context must carry to be written."""

    families: int
    needs_dra: bool

    def is_met_by(self, kinds: Collection[str]) -> bool:
        return len(FAMILIES.keys() & kinds) >= self.families and (DRA in kinds or not self.needs_dra)


def whole_families(kinds: Collection[str]) -> set[str]:
    return {kind for family in FAMILIES.values() if set(family).issubset(kinds) for kind in family}


def place(context: Context, questions: Sequence[Question], demand: Demand, ledger: Ledger, writer: Writer) -> int:
    """Return the number of samples that were written."""
    if not demand.is_met_by({question.kind for question in questions}):
        return 0
    repo = context.corpus.name
    sources = context.corpus.tree.texts
    project = ProjectRow(edits={file.path: file.edits for file in context.files}, pages=[])
    context_row = ContextRow(
        files=[file.path for file in context.files], cuts={file.path: edits for file, edits in context.cuts.items()}
    )
    text = render_context(context_row, project, sources)
    spans = file_spans(text)
    measured: dict[str, Measured] = {}
    for question in questions:
        gold = context.locate(question.gold, spans)
        row = LongCodeURow(
            anchor=question.anchor,
            gold=[*gold] if question.is_ranked else [*sorted(gold)],
            neutral=[*context.locate(question.neutral, spans)],
            elsewhere=question.elsewhere,
        )
        anchor = render_anchor(question.kind, question.anchor, project, sources)
        try:
            measured[question.kind] = writer.measure(question.kind, ledger.length, repo, row, text, anchor)
        except UnusableQuestionError as error:
            ledger.drop(question.kind, str(error))
    kinds = whole_families(measured)
    if not demand.is_met_by(kinds):
        return 0
    kept = [question for question in questions if question.kind in kinds]
    for question in kept:
        ledger.add(question, repo, measured[question.kind].entry.depth or 0)
    writer.projects[repo]["edits"] |= project["edits"]
    writer.add(ledger.length, context_row, text, [measured[question.kind] for question in kept])
    return len(kept)
