"""A project's fair questions about calls and parameters, each with its evidence."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from dataset_builder.analysis.outline import Function
from dataset_builder.ladder.code.calls import Answer, Calls
from dataset_builder.ladder.code.evidence import Evidence, Pieces
from dataset_builder.ladder.code.parameters import ParameterFlow, Holder
from dataset_builder.ladder.code.pieces import Piece
from dataset_builder.ladder.code.project import ShownProject
from lm_eval_longcode.kinds import Kind
from lm_eval_longcode.kinds.codeladder.callees import CALLEES
from lm_eval_longcode.kinds.codeladder.callers import CALLERS
from lm_eval_longcode.kinds.codeladder.flow import FLOW
from lm_eval_longcode.releases.ladder_format.rows import DescriptionRow

MAX_GOLD = 15
MAX_DECOYS = 10
MIN_GOLD = {CALLERS: 3, CALLEES: 4, FLOW: 3}
MIN_DISTANCE = {CALLERS: 2, CALLEES: 3, FLOW: 2}  # of the farthest gold function
MAX_EVIDENCE_TOKENS = 5800  # what the shortest context can hold, with a little code around it


@dataclass(eq=False)
class LadderQuestion:
    kind: Kind
    project: ShownProject
    anchor: Function  # of `find`, the function to be found
    gold: list[Function]
    evidence: Pieces
    neutral: list[Function] = field(default_factory=list)
    parameter: str = ""
    description: DescriptionRow | None = None
    decoys: list[Piece] = field(default_factory=list)  # functions that a pattern would take for gold, likeliest first
    shortcut: float = 0.0  # from 0 to 1, how much of the answer needs no call to be resolved
    fifth: int = 0  # of the context, in which the answer to `find` stands

    @property
    def key(self) -> str:
        """Tells it from the other questions of a build, whichever names are shown."""
        return f"{self.kind.name} {self.project.source} {self.anchor.path} {self.anchor.qualname}"

    @property
    def functions(self) -> set[Function]:
        return {self.anchor, *self.gold}


class Solver:
    """Answers the questions about calls and parameters, on a whole project or on an excerpt of it."""

    def __init__(self, calls: Calls) -> None:
        self.calls, self.flow = calls, ParameterFlow(calls)

    def solve(self, kind: Kind, anchor: Function, parameter: str = "") -> Answer:
        if kind is FLOW:
            return self.flow.follow(Holder(anchor, parameter))
        assert kind.direction is not None
        return self.calls.reach(anchor, kind.direction, kind.hops)


class GraphQuestions:
    def __init__(self, project: ShownProject, dropped: Counter[str]) -> None:
        self._project, self._corpus, self._dropped = project, project.corpus, dropped
        self._solver = Solver(project.corpus.calls)

    @functools.cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self._corpus)

    def of_kind(self, kind: Kind) -> Iterator[LadderQuestion]:
        for anchor in self._corpus.calls.ordinary:
            for parameter in self._solver.flow.parameter_names(anchor) if kind is FLOW else [""]:
                answer = self._solver.solve(kind, anchor, parameter)
                if not answer.gold:
                    continue  # Most functions; there is no question to drop.
                if reason := self._unfairness(kind, anchor, answer):
                    self._dropped[f"{kind.name}: {reason}"] += 1
                    continue
                evidence = self._evidence.of_question([anchor, *answer.gold], answer.calls)
                if self._project.tokens(evidence) > MAX_EVIDENCE_TOKENS:
                    self._dropped[f"{kind.name}: the evidence does not fit the shortest context"] += 1
                    continue
                neutral = sorted(answer.neutral, key=lambda function: (function.path, function.at))
                question = LadderQuestion(kind, self._project, anchor, list(answer.gold), evidence, neutral, parameter)
                question.shortcut, question.decoys = self._shortcut(question), self._decoys(question)
                yield question

    @functools.cached_property
    def _having_parameter(self) -> dict[str, set[Function]]:
        found = defaultdict(set)
        for function in self._corpus.calls.ordinary:
            for name in self._solver.flow.parameter_names(function):
                found[name].add(function)
        return found

    @functools.cached_property
    def _by_new_name(self) -> dict[str, list[Function]]:
        found = defaultdict(list)
        for function in self._corpus.calls.ordinary:
            if function.path in self._corpus.files:
                found[self._project.new_name(function.name)].append(function)
        return found

    def _decoys(self, question: LadderQuestion) -> list[Piece]:
        """Return the functions that a search by name would reach in place of the gold."""
        calls, new_name = self._corpus.calls, self._project.new_name
        involved = [question.anchor, *question.gold]
        if question.kind.direction == "upstream":
            namesakes = [other for f in involved for other in self._by_new_name.get(new_name(f.name), ())]
            found = [caller for namesake in namesakes for caller in calls.callers_of(namesake)]
        else:
            called = dict.fromkeys(new_name(site.name) for function in involved for site in calls.sites[function])
            found = [other for name in called for other in self._by_new_name.get(name, ())]
        others = (f for f in dict.fromkeys(found) if f not in involved and f.path in self._corpus.files)
        pieces = [self._corpus.piece_of(function) for function in others]
        return sorted(pieces, key=lambda piece: question.parameter not in piece.words)[:MAX_DECOYS]

    def _shortcut(self, question: LadderQuestion) -> float:
        """Return the gold's share in the anchor's file, or its F1 with those that have the parameter's name if more."""
        gold = question.gold
        in_file = sum(function.path == question.anchor.path for function in gold) / len(gold)
        alike = self._having_parameter.get(question.parameter, set()) - {question.anchor}
        return max(in_file, 2 * len(alike.intersection(gold)) / (len(alike) + len(gold)))

    def _unfairness(self, kind: Kind, anchor: Function, answer: Answer) -> str | None:
        paths = {function.path for function in (anchor, *answer.gold)}
        if not MIN_GOLD[kind] <= len(answer.gold) <= MAX_GOLD:
            return "too few or too many gold functions"
        if max(answer.gold.values()) < MIN_DISTANCE[kind]:
            return "the last hop is empty"
        if len(paths) < 2:
            return "all in one file"
        if not paths <= self._corpus.files.keys():
            return "a file that the grammar misreads"
        if len(answer.neutral) > len(answer.gold):
            return "more neutral than gold"
        if kind is CALLERS and not self._project.is_renamed(anchor):
            return "the anchor keeps its name"
        return answer.fault
