"""Find: name the function that had a given description."""

import functools
import math
import re
from collections import Counter, defaultdict

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.scoring.words import BM25, content_words
from lm_eval_longcode.suites.codeladder.baselines import TreeReader, answer
from lm_eval_longcode.suites.codeladder.reading import Index, index_of
from lm_eval_longcode.suites.codeladder.suite import FORM, ladder_kind
from lm_eval_longcode.suites.kind import Script, Steps

_MOST_SEARCHED_WORDS = 16
_MOST_READ_FILES = 8
QUESTION = (
    "Exactly one function or method {place} had this description:\n\n{description}\n\n"
    "Which one is it? Give that one alone. " + FORM
)


@functools.lru_cache(maxsize=2)
def _search_index(context: str) -> BM25:
    return BM25([Counter(content_words(shown.source)) for shown in index_of(context).functions])


def _lexical(sample: Sample, setup: Setup) -> str:
    """Take the function whose words BM25 finds nearest to the description."""
    functions = index_of(sample.context).functions
    return answer(functions[n] for n in _search_index(sample.context).rank(sample.anchor.text)[:1])


def _imports(sample: Sample, setup: Setup) -> Script:
    """As `lexical`, with the words of a function's path and class too. With tools, it first searches for the words."""
    if setup.has_tools:
        reader = TreeReader(setup)
        yield from reader.read((yield from _likely_files(reader, sample.anchor.text)))
        index = reader.index
    else:
        index = index_of(sample.context)
    yield answer(index.functions[n] for n in _named_search_index(index).rank(sample.anchor.text)[:1])


@functools.lru_cache(maxsize=2)
def _named_search_index(index: Index) -> BM25:
    """A function's path and class count among its words, and its signature counts three times."""
    documents = []
    for shown in index.functions:
        signature = re.split(r"[:{]\n", shown.source, maxsplit=1)[0]
        documents.append(Counter(content_words(f"{shown.function} {signature} {signature} {shown.source}")))
    return BM25(documents)


def _likely_files(reader: TreeReader, description: str) -> Steps[list[str]]:
    """Return the files that hold most of the description's words. A rare word counts for more."""
    words = list(dict.fromkeys(content_words(description)))[:_MOST_SEARCHED_WORDS]
    found = yield from reader.search([f"(?i){word}" for word in words], ".", pages=3)
    weights: defaultdict[str, float] = defaultdict(float)
    for paths in found.values():
        files = dict.fromkeys(paths)
        for path in files:
            weights[path] += 1 / math.sqrt(len(files))
    return sorted(weights, key=weights.__getitem__, reverse=True)[:_MOST_READ_FILES]


FIND = ladder_kind(
    "find",
    asks="name the function that had a given description",
    question=QUESTION,
    baselines={"imports": _imports, "lexical": _lexical, "same_file": _lexical},
    has_one_answer=True,
)
