"""Find: the function that had a given docstring."""

from __future__ import annotations

import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz, process

from dataset_builder.analysis.outline import Function
from dataset_builder.excerpts import ShownProject
from dataset_builder.excerpts.calls import Answer, Calls
from dataset_builder.excerpts.renaming import spelling
from dataset_builder.suites.codeladder.contexts import DEPTH_BINS
from dataset_builder.suites.codeladder.question import Defined, LadderKind, LadderQuestion
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.scoring.words import BM25, content_words
from lm_eval_longcode.suites.codeladder.find import FIND
from lm_eval_longcode.suites.codeladder.rendering import OTHER_NAME, OWN_NAME, WORD, DescriptionRow, render_description

MIN_WORDS, MAX_WORDS = 12, 120
MIN_CONTENT_WORDS = 7
MIN_TOKENS, MAX_TOKENS = 60, 1000  # of the function
MIN_LINES = 5
SHARED_RUN = 5  # words
NEAR_COPY = 80  # the rapidfuzz ratio of two functions
LIKE_DESCRIPTION = 70  # that of two descriptions
# A BM25 search of the project for the description gives the function a rank. At the top, the question is easy.
WORST_RANK = 40
RIVALS = 4  # the best hits of that search are the decoys
EASY_EVERY = 6  # one question in so many is easy, while others last


class Described(NamedTuple):
    function: Function
    body: str  # from the parameters on, with white space folded and the real names
    row: DescriptionRow | None
    description: str


class Find(LadderKind):
    name = FIND.name
    needs = f"functions that have a docstring of {MIN_WORDS} or more words, in many files"
    is_placed = True

    def __init__(self, projects: Mapping[str, Sequence[ShownProject]], dropped: Counter[str]) -> None:
        super().__init__(projects, dropped)
        self._described = {project: list(_describe_all(project)) for group in projects.values() for project in group}

    def candidates(self, project: ShownProject, rng: random.Random) -> list[LadderQuestion]:
        ranked = list(self._ranked_questions(project))
        rng.shuffle(ranked)
        queue = [question for question, rank in ranked if rank > 0]
        easy = [question for question, rank in ranked if rank == 0]
        first = rng.randrange(EASY_EVERY)
        for number, question in enumerate(easy):
            queue.insert(first + number * EASY_EVERY, question)
        return queue

    def _ranked_questions(self, project: ShownProject) -> Iterator[tuple[LadderQuestion, int]]:
        described = self._described[project]
        pieces = [project.corpus.piece_of(found.function) for found in described]
        index = BM25([Counter(content_words(project.renamed_texts[piece.file][piece.number])) for piece in pieces])
        runs = {run for file in project.renamed_texts.values() for run in _word_runs("".join(file))}
        for number, found in enumerate(described):
            if not found.description or found.function not in project.corpus.calls.ordinary:
                continue
            if reason := _unfairness(project, found, runs):
                self.drop(reason)
                continue
            ranking = index.rank(found.description)
            if ranking.index(number) >= WORST_RANK:
                self.drop("the description has little to do with the code")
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
        projects = self.projects[question.project.corpus.language.name]
        described = [found for project in projects for found in self._described[project]]
        (own,) = [found for found in described if found.function is question.anchor]
        others = [found for found in described if found is not own]
        if _has_match(own.body, [other.body for other in others], NEAR_COPY) or _has_match(
            own.description, [other.description for other in others], LIKE_DESCRIPTION
        ):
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


def _has_match(text: str, others: Sequence[str], ratio: int) -> bool:
    return process.extractOne(text, others, scorer=fuzz.ratio, score_cutoff=ratio) is not None


def _unfairness(project: ShownProject, found: Described, runs: set[str]) -> str | None:
    piece = project.corpus.piece_of(found.function)
    prose = found.description.replace(OWN_NAME, "").replace(OTHER_NAME, "")
    if not MIN_WORDS <= len(prose.split()) <= MAX_WORDS or len(set(content_words(prose))) < MIN_CONTENT_WORDS:
        return "the description is too short or too long"
    lines = piece.file.data.count(b"\n", found.function.start, found.function.end) + 1
    if not MIN_TOKENS <= piece.tokens <= MAX_TOKENS or lines < MIN_LINES:
        return "the function is trivial or too long"
    if not project.is_renamed(found.function):
        return "the function keeps its name"
    if not runs.isdisjoint(_word_runs(found.description)):
        return "five words in a row of the description stand in the code"
    return None


def _word_runs(text: str) -> Iterator[str]:
    words = re.findall(r"\w+", text.lower())
    return (" ".join(words[start : start + SHARED_RUN]) for start in range(len(words) - SHARED_RUN + 1))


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
