"""Content words and BM25, for the builder's fairness rules and the lexical baseline."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

IDENTIFIER = re.compile(r"[^\W\d]\w*")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_STOP = """a an and any are arg args as async at be by can cls def dict do does else false for from get has if in
    int into is it its kwargs list may no none not of on optional or param raise raises return returns self set
    str that the this to true use used when which will with bool"""
_STOP_WORDS = frozenset(_STOP.split())


@functools.lru_cache(maxsize=200_000)
def _split(identifier: str) -> tuple[str, ...]:
    parts = (part.lower() for part in _PART.findall(identifier))
    return tuple(_stem(part) for part in parts if len(part) > 1 and part not in _STOP_WORDS)


def _stem(word: str) -> str:
    for ending in ("ations", "ation", "ions", "ion", "ing", "ies", "ed", "es", "s", "e", "y"):
        if word.endswith(ending) and len(word) - len(ending) >= 3 and not word.endswith("ss"):
            return word[: -len(ending)].removesuffix("at") if len(word) > 7 else word[: -len(ending)]
    return word


def content_words(text: str) -> list[str]:
    """Return lower-case stems. Names are split at underscores and capitals, and the commonest words left out."""
    return [word for identifier in IDENTIFIER.findall(text) for word in _split(identifier)]


class BM25:
    K1, B = 1.5, 0.75

    def __init__(self, documents: Sequence[Counter[str]]) -> None:
        self._documents = documents
        sizes = [document.total() for document in documents]
        average = sum(sizes) / len(sizes) if any(sizes) else 1
        self._norms = [self.K1 * (1 - self.B + self.B * size / average) for size in sizes]

    def rank(self, query: str) -> list[int]:
        """Return the documents' indices, best first."""
        scores = [0.0] * len(self._documents)
        for word in dict.fromkeys(content_words(query)):
            hits = [(n, document[word]) for n, document in enumerate(self._documents) if word in document]
            weight = math.log(1 + (len(scores) - len(hits) + 0.5) / (len(hits) + 0.5))
            for n, count in hits:
                scores[n] += weight * count * (self.K1 + 1) / (count + self._norms[n])
        return sorted(range(len(scores)), key=lambda n: -round(scores[n], 9))


_IMPORT = re.compile(r"^[ \t]*(?:from \S+ )?import (?:\([^)]*\)|.*)", re.MULTILINE)
_DEFINITION = re.compile(r"\bdef \w+|#.*")


@functools.lru_cache(maxsize=2048)
def _names(text: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return the names that a text uses, and those that it imports."""
    imported = IDENTIFIER.findall(" ".join(_IMPORT.findall(text)))
    return frozenset(IDENTIFIER.findall(_DEFINITION.sub("", _IMPORT.sub("", text)))), frozenset(imported)


def unused(texts: Iterable[str], functions: Iterable[str]) -> tuple[list[str], list[str]]:
    """Return the function names that no file uses, and those of them that are private or imported."""
    names = [_names(text) for text in texts]
    used = frozenset().union(*(used for used, _ in names))
    imported = frozenset().union(*(imported for _, imported in names))
    all_unused = [name for name in Counter(functions) if name not in used and not name.endswith("__")]
    return all_unused, [name for name in all_unused if name.startswith("_") or name in imported]
