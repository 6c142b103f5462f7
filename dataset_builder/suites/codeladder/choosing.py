"""Chooses each task's questions, keeps those that their shortest context supports, and puts them in order."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from more_itertools import map_reduce, roundrobin
from tqdm import tqdm

from dataset_builder.analysis.graph import CallGraph
from dataset_builder.analysis.language import CodeTree
from dataset_builder.excerpts import ShownProject
from dataset_builder.excerpts.calls import Calls
from dataset_builder.settings import Settings
from dataset_builder.suites.choosing import cap, whose_turn
from dataset_builder.suites.codeladder.contexts import DEPTH_BINS, LadderComposer, LadderContext, first_fit
from dataset_builder.suites.codeladder.find import Find
from dataset_builder.suites.codeladder.links import Callees, Callers, Flow
from dataset_builder.suites.codeladder.question import MAX_EVIDENCE_TOKENS, LadderKind, LadderQuestion
from lm_eval_longcode.core.layout import split_files
from lm_eval_longcode.core.registry import Registry

LADDER_KINDS: Registry[type[LadderKind]] = Registry(
    "kind of CodeLadder question",
    [Find, Callers, Callees, Flow],
    advice="A new kind needs a `LadderKind` in the builder's `LADDER_KINDS`.",
)


SHORTEST = "8k"
MAX_SHARE = 0.06  # of a task, from one project


class Chooser:
    def __init__(
        self, projects: Mapping[str, Sequence[ShownProject]], settings: Settings, dropped: Counter[str]
    ) -> None:
        self._settings = settings
        self._kinds = {name: LADDER_KINDS[name](projects, dropped) for name in settings.kinds}
        self.chosen: dict[str, list[LadderQuestion]] = {name: [] for name in settings.kinds}
        self.projects = [project for group in projects.values() for project in group]
        settings.random("projects").shuffle(self.projects)
        self._cap = cap(MAX_SHARE, settings.samples, len(self.projects), spare=1.5)
        self._queues: dict[tuple[str, ShownProject], deque[LadderQuestion]] = {}
        for project in tqdm(self.projects, "Finding questions", unit="project"):
            for name, kind in self._kinds.items():
                rng = settings.random("questions", name, project.source, project.dialect)
                self._queues[name, project] = deque(kind.candidates(project, rng))

    def choose(self, composer: LadderComposer) -> list[LadderContext]:
        """Fill `chosen`, and return the shortest contexts."""
        kept: list[LadderContext] = []
        while new := [question for kind in self._kinds for question in self._draw(kind)]:
            contexts = []
            for group in self._pack_by_project(new):
                if context := composer.compose(group, SHORTEST, self._settings.random(SHORTEST, group[0].key)):
                    contexts.append(context)
                else:
                    self._reject(group, "the shortest context cannot be filled")
            failed = unsupported_questions(contexts, self._kinds)
            self._reject([question for question in new if question in failed], "the shortest context gives other gold")
            for context in contexts:
                context.questions = [question for question in context.questions if question not in failed]
                if context.questions:
                    kept.append(context)
        return kept

    def unasked(self) -> list[LadderQuestion]:
        """Return the questions that were never drawn, and whose evidence may fill contexts."""
        queues = [queue for (kind, _), queue in self._queues.items() if self._kinds[kind].fills_contexts]
        return [question for queue in queues for question in queue]

    def _pack_by_project(self, questions: Sequence[LadderQuestion]) -> Iterator[list[LadderQuestion]]:
        for project in self.projects:
            in_rounds = [question for one_round in rounds_of(project, questions) for question in one_round]
            yield from first_fit(in_rounds, MAX_EVIDENCE_TOKENS)

    def _reject(self, questions: Sequence[LadderQuestion], reason: str) -> None:
        for question in questions:
            self.chosen[question.kind].remove(question)
            self._kinds[question.kind].drop(reason)

    def _draw(self, kind: str) -> list[LadderQuestion]:
        """Add questions until the task is full. Languages take turns, and so do the projects of each."""
        chosen = self.chosen[kind]
        new = []
        while len(chosen) < self._settings.samples:
            able = (project for project in self.projects if self._queues[kind, project])
            project = whose_turn(able, [question.project for question in chosen], self._cap)
            if project is None:
                break
            question = self._queues[kind, project].popleft()
            earlier = [other for other in chosen if other.project is project]
            if reason := self._kinds[kind].conflict(question, earlier):
                self._kinds[kind].drop(reason)
            else:
                question.is_placed = self._kinds[kind].is_placed
                chosen.append(question)
                new.append(question)
        return new


def unsupported_questions(contexts: Sequence[LadderContext], kinds: Mapping[str, LadderKind]) -> set[LadderQuestion]:
    """Return the questions whose gold comes out otherwise. Each context holds the questions of one project."""
    failed = set()
    for context, graph in zip(contexts, CallGraph.of_many([_tree_of(context) for context in contexts]), strict=True):
        calls = Calls(graph)
        functions = {(function.path, function.qualname): function for function in calls.ordinary}
        for question in context.questions:
            shown_name = question.project.shown_qualname
            anchor = functions.get((question.anchor.path, shown_name(question.anchor)))
            found = kinds[question.kind].solve(calls, anchor, question.parameter).gold if anchor else ()
            if {(f.path, f.qualname) for f in found} != {(f.path, shown_name(f)) for f in question.gold}:
                failed.add(question)
    return failed


def _tree_of(context: LadderContext) -> CodeTree:
    """Return the files of the questions' project as the context's text has them, and no configuration."""
    corpus = context.questions[0].project.corpus
    prefix = f"{corpus.folder}/"
    texts = {
        path.removeprefix(prefix): f"{text}\n" for path, text in split_files(context.text) if path.startswith(prefix)
    }
    return CodeTree(corpus.language, dict(sorted(texts.items())), folder_name=corpus.folder)


Round = list[LadderQuestion]  # of one project, with at most one question of each task


def rounds_of(project: ShownProject, questions: Sequence[LadderQuestion]) -> list[Round]:
    """Return a project's first question of each task, then its second of each, and so on."""
    by_kind = map_reduce((q for q in questions if q.project is project), lambda question: question.kind)
    return [[question for question in row if question] for row in zip_longest(*by_kind.values())]


def published_order(projects: Sequence[ShownProject], questions: Sequence[LadderQuestion]) -> list[Round]:
    """Return the rounds. Languages and their projects take turns, and rounds with every task come first.

    The questions of a round then have the same place in their tasks, so `--limit` keeps or drops them together.
    """
    by_language = map_reduce(projects, lambda project: project.language, lambda project: rounds_of(project, questions))
    ordered: list[Round] = []
    for size in range(len({question.kind for question in questions}), 0, -1):
        in_turns = [
            roundrobin(*([questions for questions in rounds if len(questions) == size] for rounds in by_project))
            for by_project in by_language.values()
        ]
        ordered += roundrobin(*in_turns)
    return ordered


def number_questions(rounds: Sequence[Round], settings: Settings) -> dict[LadderQuestion, int]:
    """Return each question's place in its task, and set its depth bin. Five in a row get the five bins."""
    numbers: dict[LadderQuestion, int] = {}
    counts: Counter[str] = Counter()
    for question in (question for questions in rounds for question in questions):
        numbers[question] = counts[question.kind]
        counts[question.kind] += 1
        block, place = divmod(numbers[question], DEPTH_BINS)
        question.depth_bin = settings.random("depth bins", block).sample(range(DEPTH_BINS), DEPTH_BINS)[place]
    return numbers
