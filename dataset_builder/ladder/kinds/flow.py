"""Flow: the functions that receive one of the anchor's parameters, passed on by its bare name."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from dataset_builder.analysis.outline import Function
from dataset_builder.ladder.code.calls import Answer, Calls
from dataset_builder.ladder.code.parameters import Holder, ParameterFlow
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.kinds.links import MAX_GOLD, LinkKind
from dataset_builder.ladder.question import LadderQuestion
from lm_eval_longcode.suites.codeladder.flow import FLOW


class Flow(LinkKind):
    name = FLOW.name
    needs = "parameters that are passed on between files"
    direction = "downstream"
    hops = MAX_GOLD  # The question sets no limit.
    min_gold = 3
    min_distance = 2

    def __init__(self, projects: Mapping[str, Sequence[ShownProject]], dropped: Counter[str]) -> None:
        super().__init__(projects, dropped)
        # One project or one context is worked on at a time.
        self._flow = functools.lru_cache(maxsize=1)(ParameterFlow)
        self._by_parameter = functools.lru_cache(maxsize=1)(self._functions_by_parameter)

    def parameters(self, project: ShownProject, anchor: Function) -> list[str]:
        return self._flow(project.corpus.calls).parameter_names(anchor)

    def solve(self, calls: Calls, anchor: Function, parameter: str) -> Answer:
        return self._flow(calls).follow(Holder(anchor, parameter))

    def decoys(self, question: LadderQuestion) -> list[Function]:
        """Those that use the parameter's name go first."""
        piece_of = question.project.corpus.piece_of
        return sorted(super().decoys(question), key=lambda function: question.parameter not in piece_of(function).words)

    def shortcut(self, question: LadderQuestion) -> float:
        """Another shortcut is to list the functions that have a parameter of the same name."""
        listed = self._by_parameter(question.project)[question.parameter] - {question.anchor}
        f1 = 2 * len(listed.intersection(question.gold)) / (len(listed) + len(question.gold))
        return max(super().shortcut(question), f1)

    def _functions_by_parameter(self, project: ShownProject) -> dict[str, set[Function]]:
        found = defaultdict(set)
        for function in project.corpus.calls.ordinary:
            for name in self.parameters(project, function):
                found[name].add(function)
        return found
