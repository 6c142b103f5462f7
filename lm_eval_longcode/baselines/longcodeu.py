"""The baselines' replies to the LongCodeU tasks. They read the prompt, and never the gold."""

from __future__ import annotations

import functools
import re
from collections import Counter

from lm_eval_longcode.baselines.unused import unused
from lm_eval_longcode.data.sample import Sample
from lm_eval_longcode.data.splice import dedent
from lm_eval_longcode.prompts.contexts import split_files, split_pages
from lm_eval_longcode.prompts.longcodeu import reply
from lm_eval_longcode.scoring.functions import Function, find_functions
from lm_eval_longcode.words import BM25, content_words

_BM25_TOP = {"cu_sa": 1, "dra_t2": 2, "sre_t1": 5, "sre_t2": 5}


@functools.lru_cache(maxsize=2)
def _functions(context: str) -> list[Function]:
    return find_functions(context)


@functools.lru_cache(maxsize=2)
def _index(context: str) -> BM25:
    return BM25([Counter(content_words(function.source)) for function in _functions(context)])


def _listed(kind: str, functions: list[Function]) -> str:
    return reply(kind, [function.name if kind == "cu_p" else dedent(function.source) for function in functions])


def _asked_function(sample: Sample) -> tuple[list[str], str]:
    """The body lines of the function that CU_DFA names, and the variable."""
    path, qualname, variable = ["", "", "", *sample.anchor.rsplit(": ", 2)][-3:]
    text = dict(split_files(sample.context)).get(path, "")
    *classes, name = qualname.split(".")
    owner = re.search(rf"^\s*class {re.escape(classes[-1])}\b", text, re.MULTILINE) if classes else None
    found = [function for function in find_functions(text[owner.start() if owner else 0 :]) if function.name == name]
    return [line.strip() for function in found[:1] for line in function.text.split("\n")[1:]], variable


def everything(sample: Sample) -> str:
    kind = sample.entry.kind
    if kind == "cu_dfa":
        return reply(kind, _asked_function(sample)[0])
    if kind == "ldu":
        return reply(kind, [text for _, _, text in split_pages(sample.context)])
    return _listed(kind, _functions(sample.context))


def leftovers(sample: Sample) -> str:
    if sample.entry.kind in ("cu_dfa", "ldu"):
        return ""
    functions = _functions(sample.context)
    idle, telling = unused([sample.context], [function.name for function in functions])
    chosen = set(telling or idle)
    return _listed(sample.entry.kind, [function for function in functions if function.name in chosen])


def lexical(sample: Sample) -> str:
    kind = sample.entry.kind
    if kind == "ldu":
        pages = [page for page in split_pages(sample.context) if page[1].partition("(")[0] == sample.anchor]
        return reply(kind, [pages[0][2]], pages[0][0]) if pages else ""
    if kind == "cu_p":
        return reply(kind, re.findall(r"^(?:async )?def (\w+)", sample.context, re.MULTILINE))
    if kind == "cu_dfa":
        lines, name = _asked_function(sample)
        binds = re.compile(
            rf"^(\w+, )*{name}(, \w+)*(: [^=]+)? \S{{0,2}}= |for [\w, ]*\b{name}\b[\w, ]* in |as {name}\b"
        )
        return reply(kind, [line for line in lines if binds.search(line)])
    functions = _functions(sample.context)
    if kind == "dra_t1":
        called = set(re.findall(r"(\w+)\(", sample.anchor))
        return _listed(kind, [function for function in functions if function.name in called])
    return _listed(kind, [functions[n] for n in _index(sample.context).rank(sample.anchor)[: _BM25_TOP[kind]]])
