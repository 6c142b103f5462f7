"""Find: name the function that had a given description."""

from __future__ import annotations

import functools
from collections import Counter

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.kinds.codeladder.baselines import answer
from lm_eval_longcode.kinds.codeladder.reading import index_of
from lm_eval_longcode.kinds.codeladder.suite import FORM, ladder_kind
from lm_eval_longcode.scoring.words import BM25, content_words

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


FIND = ladder_kind(
    "find",
    asks="name the function that had a given description",
    question=QUESTION,
    baselines={"lexical": _lexical, "same_file": _lexical},
    has_one_answer=True,
)
