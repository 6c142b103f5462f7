"""Find: the function that had a given docstring."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dataset_builder.analysis.outline import Function
from dataset_builder.excerpts import ShownProject
from dataset_builder.excerpts.calls import Answer, Calls
from dataset_builder.excerpts.renaming import spelling
from dataset_builder.suites.choosing import EASY_EVERY, DescriptionFilter, has_match, mixed, word_runs
from dataset_builder.suites.codeladder.contexts import DEPTH_BINS
from dataset_builder.suites.codeladder.question import Defined, LadderKind, LadderQuestion
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.scoring.words import BM25, content_words
from lm_eval_longcode.suites.codeladder.find import FIND
from lm_eval_longcode.suites.codeladder.rendering import OTHER_NAME, OWN_NAME, WORD, DescriptionRow, render_description

DESCRIPTIONS = DescriptionFilter(min_words=12, max_words=120, min_content_words=7, like_ratio=70, worst_rank=40)
MIN_TOKENS, MAX_TOKENS = 60, 1000  # of the function
MIN_LINES = 5
RIVALS = 4  # the best hits of a BM25 search for the description are the decoys; if the function is first, it is easy


class Described(NamedTuple):
    function: Function
    body: str  # from the parameters on, with white space folded and the real names
    row: DescriptionRow | None
    description: str


class Find(LadderKind):
    name = FIND.name
    needs = f"functions that have a docstring of {DESCRIPTIONS.min_words} or more words, in many files"
    is_placed = True

    def __init__(self, projects: Mapping[str, Sequence[ShownProject]], dropped: Counter[str]) -> None:
        super().__init__(projects, dropped)
        self._described = {project: list(_describe_all(project)) for group in projects.values() for project in group}

    def candidates(self, project: ShownProject, rng: random.Random) -> list[LadderQuestion]:
        ranked = list(self._ranked_questions(project))
        rng.shuffle(ranked)
        hard = [question for question, rank in ranked if rank > 0]
        return mixed(hard, [question for question, rank in ranked if rank == 0], first=rng.randrange(EASY_EVERY))

    def _ranked_questions(self, project: ShownProject) -> Iterator[tuple[LadderQuestion, int]]:
        described = self._described[project]
        pieces = [project.corpus.piece_of(found.function) for found in described]
        index = BM25([Counter(content_words(project.renamed_texts[piece.file][piece.number])) for piece in pieces])
        runs = {run for file in project.renamed_texts.values() for run in word_runs("".join(file))}
        for number, found in enumerate(described):
            if not found.description or found.function not in project.corpus.calls.ordinary:
                continue
            if reason := _unfairness(project, found):
                self.drop(reason)
                continue
            ranking = index.rank(found.description)
            if reason := DESCRIPTIONS.fault(found.description, runs, ranking.index(number)):
                self.drop(reason)
                continue
            question = LadderQuestion(
                self.name,
                project,
                anchor=found.function,
                gold=[found.function],
                evidence=pieces[number].required,
                description=found.row,
                decoys=[pieces[other] for other in ranking[:RIVALS] if other != number],
            )
            yield question, ranking.index(number)

    def conflict(self, question: LadderQuestion, earlier: Sequence[LadderQuestion]) -> str | None:
        if any(other.anchor.path == question.anchor.path for other in earlier):
            return "another question's answer is in the same file"
        # Any project of the language may stand in the question's longest context.
        projects = self.projects[question.project.language]
        described = [found for project in projects for found in self._described[project]]
        (own,) = [found for found in described if found.function is question.anchor]
        others = [found for found in described if found is not own]
        is_like = has_match(own.description, (other.description for other in others), DESCRIPTIONS.like_ratio)
        if is_like or has_match(own.body, (other.body for other in others)):
            return "a near-copy or a like description"
        return None

    def solve(self, calls: Calls, anchor: Function, parameter: str) -> Answer:
        return Answer(gold={anchor: 0})

    @classmethod
    def audit(cls, sample: Sample, gold: Mapping[str, Defined]) -> Iterator[str]:
        for name, found in gold.items():
            path = found.function.path
            block = sample.context.index(f"File: {path}\n")
            depth = (sample.context.index(found.source, block) + len(found.source) / 2) / len(sample.context)
            if int(depth * DEPTH_BINS) != int((sample.entry.depth or 0) * DEPTH_BINS):
                yield f"{name} stands at {depth:.2f} of the context, which is not its depth"


def _unfairness(project: ShownProject, found: Described) -> str | None:
    piece = project.corpus.piece_of(found.function)
    prose = found.description.replace(OWN_NAME, "").replace(OTHER_NAME, "")
    if not DESCRIPTIONS.has_size(prose):
        return "the description is too short or too long"
    lines = piece.file.data.count(b"\n", found.function.start, found.function.end) + 1
    if not MIN_TOKENS <= piece.tokens <= MAX_TOKENS or lines < MIN_LINES:
        return "the function is trivial or too long"
    return None if project.is_renamed(found.function) else "the function keeps its name"


def _describe_all(project: ShownProject) -> Iterator[Described]:
    corpus = project.corpus
    names = {spelling(function.name) for function in corpus.calls.graph.functions}
    for path, file in corpus.files.items():
        original = corpus.original.texts[path]
        documented = corpus.syntax.descriptions(path, original.encode())
        for function in corpus.tree.outlines[path].functions:
            if function.overload or function.parent:
                continue
            body = " ".join(file.data[function.start : function.end].decode().split()).partition("(")[2]
            if function.qualname not in documented:
                yield Described(function, body, None, "")
                continue
            row: DescriptionRow = {
                "path": path,
                "lines": list(documented[function.qualname]),
                "own_name": "",
                "masked": [],
            }
            mentioned = _mentioned_names(render_description(row, original), names)
            own_name = spelling(function.name)
            row["own_name"] = own_name if own_name in mentioned else ""
            row["masked"] = sorted(mentioned - {own_name})
            yield Described(function, body, row, render_description(row, original))


def _mentioned_names(prose: str, names: set[str]) -> set[str]:
    """Return the function names in a text. One that is a plain word counts only where it is written as code."""
    mentioned = set()
    for word in {match.decode() for match in WORD.findall(prose.encode())} & names:
        is_plain = word.isalpha() and word[1:].islower()
        if not is_plain or re.search(rf"(?:[`.#:]|@link ){word}\b|\b{word}[`(]", prose):
            mentioned.add(word)
    return mentioned
