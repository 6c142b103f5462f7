"""The `find` questions: a function, and its removed docstring."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz, process

from dataset_builder.analysis.outline import Function
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.kinds.links import LadderQuestion
from lm_eval_longcode.kinds.codeladder.find import FIND
from lm_eval_longcode.releases.ladder_format.rendering import WORD, render_description
from lm_eval_longcode.releases.ladder_format.rows import DescriptionRow
from lm_eval_longcode.releases.ladder1.wording import OTHER_NAME, OWN_NAME
from lm_eval_longcode.scoring.words import BM25, content_words

MIN_WORDS, MAX_WORDS = 12, 120
MIN_CONTENT_WORDS = 7
MIN_TOKENS, MAX_TOKENS = 60, 1000  # of the function
MIN_LINES = 5
SHARED_RUN = 5  # words
NEAR_COPY, LIKE_DESCRIPTION = 80, 70  # rapidfuzz ratios
# Places in a BM25 search of the project. Before the first, words alone find it; past the second, the description
# has too little to do with the code.
EASY_RANK, WORST_RANK = 1, 40
RIVALS = 4  # the best hits of that search, which are the first code to be added around the function


class Described(NamedTuple):
    function: Function
    source: str  # with white space folded, and its real names
    row: DescriptionRow | None
    description: str


class Candidate(NamedTuple):
    question: LadderQuestion
    is_easy: bool


class Descriptions:
    """Of all the projects of one language, since any of them may stand in a question's longest context."""

    def __init__(self, projects: Sequence[ShownProject], dropped: Counter[str]) -> None:
        self._dropped = dropped
        self._described = {project: list(_describe_all(project)) for project in projects}
        self._all = {found.function: found for described in self._described.values() for found in described}
        self._bodies = [found.source.partition("(")[2] for found in self._all.values()]
        self._descriptions = [found.description for found in self._all.values() if found.description]

    def candidates(self, project: ShownProject) -> Iterator[Candidate]:
        described = self._described[project]
        shown = [
            project.renamed_texts[p.file][p.number]
            for p in map(project.corpus.piece_of, (d.function for d in described))
        ]
        index = BM25([Counter(content_words(text)) for text in shown])
        runs = {run for file in project.renamed_texts.values() for run in _word_runs("".join(file))}
        for number, found in enumerate(described):
            if not found.description or found.function not in project.corpus.calls.ordinary:
                continue
            reason = _unfairness(project, found, runs)
            ranking = [number] if reason else index.rank(found.description)
            rank = ranking.index(number)
            if rank >= WORST_RANK:
                reason = "the description has little to do with the code"
            if reason:
                self._dropped[f"find: {reason}"] += 1
                continue
            evidence = project.corpus.piece_of(found.function).required
            question = LadderQuestion(FIND, project, found.function, [found.function], evidence, description=found.row)
            rivals = (described[other].function for other in ranking[:RIVALS] if other != number)
            question.decoys = [project.corpus.piece_of(function) for function in rivals]
            yield Candidate(question, is_easy=rank < EASY_RANK)

    def has_twin(self, question: LadderQuestion) -> bool:
        """Whether another function could be taken for this one. It is slow, so ask only of a chosen question."""
        found = self._all[question.anchor]
        searches = (
            (found.source.partition("(")[2], self._bodies, NEAR_COPY),
            (found.description, self._descriptions, LIKE_DESCRIPTION),
        )
        # The best match is the function itself.
        return any(
            len(process.extract(text, others, scorer=fuzz.ratio, score_cutoff=cutoff, limit=2)) > 1
            for text, others, cutoff in searches
        )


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
    names = {function.name.lstrip("#") for function in corpus.calls.graph.functions}
    for path, file in corpus.files.items():
        original = corpus.original.texts[path]
        documented = corpus.syntax.descriptions(path, original.encode())
        for function in corpus.tree.outlines[path].functions:
            if function.overload or function.parent:
                continue
            source = " ".join(file.data[function.start : function.end].decode().split())
            if function.qualname not in documented:
                yield Described(function, source, None, "")
                continue
            row: DescriptionRow = {
                "path": path,
                "lines": list(documented[function.qualname]),
                "own_name": "",
                "masked": [],
            }
            mentioned = _mentioned_names(render_description(row, original), names)
            own_name = function.name.lstrip("#")
            row["own_name"] = own_name if own_name in mentioned else ""
            row["masked"] = sorted(mentioned - {own_name})
            yield Described(function, source, row, render_description(row, original))


def _mentioned_names(prose: str, names: set[str]) -> set[str]:
    """Return the function names in a text. One that is a plain word counts only where it is written as code."""
    mentioned = set()
    for word in {match.decode() for match in WORD.findall(prose.encode())} & names:
        is_plain = word.isalpha() and word[1:].islower()
        if not is_plain or re.search(rf"(?:[`.#:]|@link ){word}\b|\b{word}[`(]", prose):
            mentioned.add(word)
    return mentioned
