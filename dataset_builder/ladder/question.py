"""One question, with the code that a context must show for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from dataset_builder.analysis.outline import Function
from dataset_builder.ladder.code.pieces import Piece
from dataset_builder.ladder.code.project import ShownProject
from lm_eval_longcode.core.sample import Anchor
from lm_eval_longcode.suites.codeladder.rendering import DescriptionRow, QuestionRow, render_anchor


@dataclass(eq=False)
class LadderQuestion:
    kind: str
    project: ShownProject
    anchor: Function  # the function that the question names or describes
    gold: list[Function]
    evidence: frozenset[Piece]
    neutral: list[Function] = field(default_factory=list)
    parameter: str = ""  # of the anchor, if the question names one
    description: DescriptionRow | None = None  # if the question gives this in place of the anchor's name
    decoys: Sequence[Piece] = ()  # functions that a pattern would take for gold, likeliest first
    is_placed: bool = False  # whether the anchor must stand in the same depth bin at every length
    depth_bin: int = 0
    shown: frozenset[Piece] = frozenset()  # all that its longest context so far shows of its project

    @property
    def key(self) -> str:
        """Tells it from the other questions of a build, whichever names are shown."""
        return f"{self.kind} {self.project.source} {self.anchor.path} {self.anchor.qualname}"

    @property
    def functions(self) -> set[Function]:
        return {self.anchor, *self.gold}

    def row(self) -> QuestionRow:
        """Return the question as a recipe stores it, less its hash."""
        name = self.project.qualified_name
        gold = sorted(map(name, self.gold))
        row: QuestionRow = {"gold": gold, "neutral": sorted(set(map(name, self.neutral)) - set(gold))}
        if self.description:
            row["description"] = self.description
        else:
            row["function"] = name(self.anchor)
        if self.parameter:
            row["parameter"] = self.parameter
        return row

    def shown_anchor(self) -> Anchor:
        return render_anchor(self.row(), self.project.corpus.original.texts)
