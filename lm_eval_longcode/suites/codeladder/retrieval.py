"""Smaller contexts: the functions that a retriever ranks highest for a question, or the question's evidence."""

import functools
import operator
import os
import pkgutil
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from lm_eval_longcode.core.layout import SEPARATOR, file_block
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.errors import LongcodeError, SampleError
from lm_eval_longcode.scoring.words import BM25, content_words
from lm_eval_longcode.suites.codeladder.reading import Index, Shown, index_of
from lm_eval_longcode.suites.codeladder.suite import FORM, RULES


def evidence_names(sample: Sample) -> list[str]:
    """Return the function that the question names, if it names one, and the gold."""
    return [sample.anchor.text, *sample.gold] if sample.anchor.path else list(sample.gold)


def needed_lines(shown: Shown) -> set[int]:
    """Return the lines that are shown for a function: its own, its class's header, and its file's imports."""
    excerpts = (shown.excerpt, *shown.file.imports)
    return {number for excerpt in excerpts for number in (*excerpt.lines, *excerpt.frame)}


def context_of(functions: Iterable[Shown], index: Index) -> str:
    """Return the functions as excerpts of their files. All keep their order, so a place tells nothing of a rank."""
    chosen: defaultdict[str, set[int]] = defaultdict(set)
    for shown in functions:
        chosen[shown.function.path] |= needed_lines(shown)
    blocks = []
    for path, file in index.files.items():
        if path in chosen:
            numbers = chosen[path]
            # A blank line stands where lines are left out.
            lines = (file.lines[n] if n + 1 in numbers else file.lines[n] + "\n" for n in sorted(numbers))
            blocks.append(file_block(path, "\n".join(lines), file.language.name))
    return SEPARATOR.join(blocks)


def evidence_only(sample: Sample, options: Options) -> Sample:
    index = index_of(sample.context)
    functions = []
    for name in evidence_names(sample):
        definitions = index.find(name)
        if not definitions:
            raise SampleError(f"The definition of {name} was not found in the context, so its evidence is unknown.")
        functions += definitions
    return replace(sample, context=context_of(functions, index))


Retriever = Callable[[str, tuple[str, ...]], Iterable[Any]]  # from a question and chunks, their indices, best first

# Splits code about as a tokenizer does, so that a budget needs no download and is the same for every model.
_TOKEN = re.compile(r"[A-Z]?[a-z]{1,8}|[A-Z]{1,2}|[^\w\s]{1,3}|\w|\n")
_TOKENS_PER_MATCH = 1.18  # near the most that SmolLM2's tokenizer gives, so that the budget holds
_MOST_CHARACTERS = 8  # of a match, on average over a function; this saves counting those that are far too long


@functools.lru_cache(maxsize=2)
def _bm25_index(chunks: tuple[str, ...]) -> BM25:
    return BM25([Counter(content_words(chunk)) for chunk in chunks])


def bm25(question: str, chunks: tuple[str, ...]) -> list[int]:
    return _bm25_index(chunks).rank(question)


def load_retriever(name: str) -> Retriever:
    if name.lower() == "bm25":
        return bm25
    if not re.fullmatch(r"[\w.]+:[\w.]+", name):
        raise LongcodeError(f"Wrong retriever {name!r}. Give bm25, or module:function, such as my_retriever:rank.")
    if os.getcwd() not in sys.path:  # As under `python -m`, the module may lie in the working folder.
        sys.path.append(os.getcwd())
    try:
        function: Retriever = pkgutil.resolve_name(name.replace(".py:", ":"))
    except (ImportError, AttributeError, ValueError) as error:
        raise LongcodeError(
            f"Cannot load the retriever {name} ({error}). Its module must be installed or lie in the working folder."
        ) from error
    if not callable(function):
        raise LongcodeError(f"The retriever {name} is no function. Give one that takes a question and the chunks.")
    return function


@functools.lru_cache(maxsize=2)
def chunks_of(context: str) -> tuple[str, ...]:
    """Return a text for each function: its qualified name on the first line, and then its source."""
    return tuple(f"{shown.function}\n{shown.source}" for shown in index_of(context).functions)


def query_of(sample: Sample) -> str:
    """Return the question without the sentences that all questions share."""
    question = sample.question.replace(RULES.format(place="above"), "").replace(FORM, "")
    return question.strip().removeprefix("Question: ")


def retrieved(sample: Sample, options: Options) -> Sample:
    index = index_of(sample.context)
    ranking = _rank(options.retriever, query_of(sample), chunks_of(sample.context))
    chosen = _fitting([index.functions[number] for number in ranking], options.retrieved_tokens)
    recall = fmean(any(shown in chosen for shown in index.find(name)) for name in evidence_names(sample))
    return replace(sample, context=context_of(chosen, index), evidence_recall=recall)


def _rank(retriever: str, question: str, chunks: tuple[str, ...]) -> list[int]:
    function = load_retriever(retriever)
    try:
        returned = function(question, chunks)
    except Exception as error:  # It is the user's code.
        raise LongcodeError(f"The retriever {retriever} failed: {error!r}") from error
    wanted = f"The retriever {retriever} must return indices of the chunks, from 0 to {len(chunks) - 1}, best first."
    try:
        ranking = [operator.index(number) for number in returned]
    except TypeError as error:
        raise LongcodeError(f"{wanted} It returned {returned!r:.80}.") from error
    if wrong := [number for number in ranking if not 0 <= number < len(chunks)]:
        raise LongcodeError(f"{wanted} It returned {wrong[0]}.")
    if len(set(ranking)) < len(ranking):  # Whole-number scores look like this.
        raise LongcodeError(f"{wanted} It returned {Counter(ranking).most_common(1)[0][0]} more than once.")
    return ranking


def _fitting(ranked: Sequence[Shown], budget: int) -> list[Shown]:
    """Take the functions in turn. One that does not fit what is left of the budget is passed over."""
    chosen = []
    taken: defaultdict[str, set[int]] = defaultdict(set)
    left = budget / _TOKENS_PER_MATCH
    for shown in ranked:
        if len(shown.source) > left * _MOST_CHARACTERS:
            continue
        path = shown.function.path
        new_lines = needed_lines(shown) - taken[path]
        text = "".join(f"\n{shown.file.lines[number]}" for number in sorted(new_lines))
        if not taken[path]:
            text += SEPARATOR + file_block(path, "")
        size = len(_TOKEN.findall(text)) + 1
        if size <= left:
            left -= size
            taken[path] |= new_lines
            chosen.append(shown)
    return chosen
