"""Callers, callees and flow: the kinds of question whose gold is linked to the anchor by calls."""

import functools
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from dataset_builder.analysis import walk_hops
from dataset_builder.analysis.graph import Direction
from dataset_builder.analysis.outline import Function
from dataset_builder.excerpts import ShownProject
from dataset_builder.excerpts.calls import Answer, Calls, Holder, ParameterFlow
from dataset_builder.suites.codeladder.question import (
    MAX_EVIDENCE_TOKENS,
    Defined,
    LadderKind,
    LadderQuestion,
    definition_in,
)
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.suites.codeladder.callees import CALLEES
from lm_eval_longcode.suites.codeladder.callers import CALLERS
from lm_eval_longcode.suites.codeladder.flow import FLOW

MAX_GOLD = 15
MAX_DECOYS = 10
MAX_OVERLAP = 0.5  # the Jaccard index of two questions' functions
SHORTCUT_STEPS = 4  # questions with less of a shortcut go first; within a step, at random


class LinkKind(LadderKind):
    """By default the gold is all that stands within `hops` calls of the anchor."""

    needs = "chains of calls between files"
    fills_contexts = True
    direction: Direction
    hops: int
    min_gold: int
    min_distance: int  # in calls, of the farthest gold function

    def parameters(self, project: ShownProject, anchor: Function) -> list[str]:
        """Return the parameter that each question about this anchor names. It is empty if the question names none."""
        return [""]

    def solve(self, calls: Calls, anchor: Function, parameter: str) -> Answer:
        return calls.reach(anchor, self.direction, self.hops)

    def implied(self, calls: Calls, anchor: Function, answer: Answer) -> set[Function]:
        """Return what the calls that the language makes could add to an answer."""
        return calls.graph.within_any(anchor, self.direction, self.hops)

    def candidates(self, project: ShownProject, rng: random.Random) -> list[LadderQuestion]:
        questions = []
        for anchor in project.corpus.calls.ordinary:
            for parameter in self.parameters(project, anchor):
                if question := self.question(project, anchor, parameter):
                    questions.append(question)
        rng.shuffle(questions)
        return sorted(questions, key=lambda question: int(self.shortcut(question) * SHORTCUT_STEPS))

    def question(self, project: ShownProject, anchor: Function, parameter: str) -> LadderQuestion | None:
        """Return the question about an anchor, if it is fair."""
        answer = self.solve(project.corpus.calls, anchor, parameter)
        if not answer.gold:
            return None  # Most functions; there is no question to drop.
        if reason := self.unfairness(project, anchor, answer):
            self.drop(reason)
            return None
        evidence = project.evidence.of_question([anchor, *answer.gold], answer.calls)
        if project.tokens(evidence) > MAX_EVIDENCE_TOKENS:
            self.drop("the evidence does not fit the shortest context")
            return None
        neutral = answer.neutral | self.implied(project.corpus.calls, anchor, answer)
        if project.corpus.calls.graph.is_too_much(neutral):
            self.drop("calls that the language makes")
            return None
        question = LadderQuestion(self.name, project, anchor, list(answer.gold), evidence, neutral, parameter)
        decoys = [f for f in dict.fromkeys(self.decoys(question)) if f not in question.functions]
        question.decoys = [project.corpus.piece_of(f) for f in decoys if f.path in project.corpus.files][:MAX_DECOYS]
        return question

    def unfairness(self, project: ShownProject, anchor: Function, answer: Answer) -> str | None:
        """Return why a question cannot be asked, or None."""
        paths = {function.path for function in (anchor, *answer.gold)}
        if not self.min_gold <= len(answer.gold) <= MAX_GOLD:
            return "too few or too many gold functions"
        if max(answer.gold.values()) < self.min_distance:
            return "the last hop is empty"
        if len(paths) < 2:
            return "all in one file"
        if not paths <= project.corpus.files.keys():
            return "a file that the grammar misreads"
        if len(answer.neutral) > len(answer.gold):
            return "more neutral than gold"
        return answer.fault

    def decoys(self, question: LadderQuestion) -> list[Function]:
        """Return the functions that a search by name would reach in place of the gold, likeliest first."""
        project = question.project
        sites = [site for f in (question.anchor, *question.gold) for site in project.corpus.calls.sites[f]]
        return [namesake for site in sites for namesake in project.namesakes(site.name)]

    def shortcut(self, question: LadderQuestion) -> float:
        """Return how much of the answer needs no call to be resolved, from 0 to 1."""
        return sum(function.path == question.anchor.path for function in question.gold) / len(question.gold)

    def conflict(self, question: LadderQuestion, earlier: Sequence[LadderQuestion]) -> str | None:
        for other in earlier:
            overlap = len(question.functions & other.functions) / len(question.functions | other.functions)
            if overlap > MAX_OVERLAP or other.anchor is question.anchor:
                return "much the same gold as another question"
        return None

    @classmethod
    def audit(cls, sample: Sample, gold: Mapping[str, Defined]) -> Iterator[str]:
        """Each gold function must be within the question's number of calls, by the names that the functions call."""
        asked = re.search(r"`([^`]+::[^`]+)`", sample.question)
        anchor = definition_in(sample.context, asked[1]) if asked else None
        if anchor is None:
            yield "the function that the question names is not defined exactly once in the context"
            return
        if len({found.function.path for found in (anchor, *gold.values())}) < 2:
            yield "the evidence stands in one file"
        linked = walk_hops([anchor], lambda near: (far for far in gold.values() if cls._is_linked(near, far)), cls.hops)
        for name in (name for name, found in gold.items() if found not in linked):
            yield f"no call links {name} to the function that the question names"

    @classmethod
    def _is_linked(cls, near: Defined, far: Defined) -> bool:
        if cls.direction == "upstream":
            return near.function.name in far.called
        return far.function.name in near.called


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


class Callees(LinkKind):
    name = CALLEES.name
    direction = "downstream"
    hops = CALLEES.hops
    min_gold = 4
    min_distance = 3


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

    def implied(self, calls: Calls, anchor: Function, answer: Answer) -> set[Function]:
        """An operand, a subscript or an assigned value is a parameter of a special method or a setter."""
        flow, graph = self._flow(calls), calls.graph
        called = {f for holder in (*answer.gold, *answer.neutral) for f in graph.within_any(holder, "downstream", 1)}
        found = {function for function in called if function in graph.implicit or function.role == "property"}
        for further in [flow.follow(Holder(f, name)) for f in found for name in flow.parameter_names(f)]:
            found |= {*further.gold, *further.neutral}
        return found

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
