"""The rules by which more than one suite chooses its questions: whose turn it is, and which descriptions are fair."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar

from rapidfuzz import fuzz, process

from lm_eval_longcode.scoring.words import content_words

EASY_EVERY = 6  # one question in so many is an easy one, while others last
SHARED_RUN = 5  # words
NEAR_COPY = 80  # the rapidfuzz ratio of two functions or two pages


class Supplier(Protocol):
    """One source's code in one language."""

    @property
    def source(self) -> str: ...

    @property
    def language(self) -> str: ...


T = TypeVar("T")
AnySupplier = TypeVar("AnySupplier", bound=Supplier)


def cap(share: float, samples: int, projects: int, spare: float = 3) -> int:
    """Return the most samples that one project may give. There is no cap unless it allows `spare` times the samples."""
    return max(1, math.floor(share * samples)) if share * projects >= spare else samples


def whose_turn(
    able: Iterable[AnySupplier], given: Sequence[Supplier], most: float = math.inf, weights: Mapping[str, float] = {}
) -> AnySupplier | None:
    """Take the language that is furthest behind its weight, and its source that has given least, and under `most`.

    `given` has the supplier of each question so far.
    """
    by_source = Counter(supplier.source for supplier in given)
    by_language = Counter(supplier.language for supplier in given)
    return min(
        (supplier for supplier in able if by_source[supplier.source] < most),
        key=lambda s: ((by_language[s.language] + 0.5) / weights.get(s.language, 1), by_source[s.source]),
        default=None,
    )


def mixed(hard: Iterable[T], easy: Iterable[T], first: int = EASY_EVERY - 1) -> list[T]:
    """Return the questions in the order in which to take them, with an easy one at `first` and at each sixth place."""
    queue = list(hard)
    for number, question in enumerate(easy):
        queue.insert(first + number * EASY_EVERY, question)
    return queue


def has_match(text: str, others: Iterable[str], ratio: int = NEAR_COPY) -> bool:
    return process.extractOne(text, list(others), scorer=fuzz.ratio, score_cutoff=ratio) is not None


def word_runs(text: str) -> set[str]:
    words = re.findall(r"\w+", text.lower())
    return {" ".join(words[start : start + SHARED_RUN]) for start in range(len(words) - SHARED_RUN + 1)}


class DescriptionFilter(NamedTuple):
    """When the prose of a docstring may stand for its function."""

    min_words: int
    max_words: int
    min_content_words: int
    like_ratio: int  # the rapidfuzz ratio from which two descriptions could be taken for each other
    worst_rank: int  # one for which BM25 ranks its function lower has too little to do with the code

    def has_size(self, prose: str) -> bool:
        is_sized = self.min_words <= len(prose.split()) <= self.max_words
        return is_sized and len(set(content_words(prose))) >= self.min_content_words

    def fault(self, description: str, code_runs: set[str], rank: int) -> str | None:
        """`code_runs` are the `word_runs` of the code around the function."""
        if not code_runs.isdisjoint(word_runs(description)):
            return "five words in a row of the description stand in the code"
        return "the description has little to do with the code" if rank >= self.worst_rank else None
