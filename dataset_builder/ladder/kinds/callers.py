"""Callers: the functions that reach the anchor within 2 calls."""

from __future__ import annotations

from dataset_builder.analysis.outline import Function
from dataset_builder.ladder.code.calls import Answer
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.kinds.links import LinkKind
from dataset_builder.ladder.question import LadderQuestion
from lm_eval_longcode.suites.codeladder.callers import CALLERS


class Callers(LinkKind):
    name = CALLERS.name
    direction = "upstream"
    hops = CALLERS.hops
    min_gold = 3
    min_distance = 2

    def unfairness(self, project: ShownProject, anchor: Function, answer: Answer) -> str | None:
        reason = super().unfairness(project, anchor, answer)
        if reason is None and not project.is_renamed(anchor):
            return "the anchor keeps its name"
        return reason

    def decoys(self, question: LadderQuestion) -> list[Function]:
        """Return the callers of the functions that share a name with the anchor or the gold."""
        project = question.project
        namesakes = [other for f in (question.anchor, *question.gold) for other in project.namesakes(f.name)]
        return [caller for namesake in namesakes for caller in project.corpus.calls.callers_of(namesake)]
