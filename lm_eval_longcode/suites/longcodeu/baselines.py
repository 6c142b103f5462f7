"""The baselines that several LongCodeU kinds share. They read the prompt, and never the gold."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence

from lm_eval_longcode.core.layout import dedent
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.scoring.functions import FunctionText, find_functions
from lm_eval_longcode.scoring.words import BM25, content_words, unused
from lm_eval_longcode.suites.kind import Baseline

Choose = Callable[[Sample], list[FunctionText]]


@functools.lru_cache(maxsize=2)
def _functions(context: str) -> list[FunctionText]:
    return find_functions(context)


@functools.lru_cache(maxsize=2)
def _index(context: str) -> BM25:
    return BM25([Counter(content_words(function.source)) for function in _functions(context)])


def all_functions(sample: Sample) -> list[FunctionText]:
    return _functions(sample.context)


def unused_functions(sample: Sample) -> list[FunctionText]:
    functions = all_functions(sample)
    all_unused, private_or_imported = unused([sample.context], [function.name for function in functions])
    chosen = set(private_or_imported or all_unused)
    return [function for function in functions if function.name in chosen]


def best_by_bm25(count: int) -> Choose:
    def choose(sample: Sample) -> list[FunctionText]:
        functions = all_functions(sample)
        return [functions[n] for n in _index(sample.context).rank(sample.anchor.text)[:count]]

    return choose


def copying_baselines(format_reply: Callable[[Sequence[str]], str], lexical: Choose) -> dict[str, Baseline]:
    """Return the baselines of a kind that asks for functions' sources."""

    def copying(choose: Choose) -> Baseline:
        return lambda sample, setup: format_reply([dedent(function.source) for function in choose(sample)])

    return {"everything": copying(all_functions), "leftovers": copying(unused_functions), "lexical": copying(lexical)}
