"""The checks of CodeLadder's samples. They read the rendered prompts alone, and ask no language server."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from dataset_builder.analysis.outline import Function
from dataset_builder.ladder.code.cleaning import cleaning_edits, syntax_of
from dataset_builder.ladder.contexts.composing import FIFTHS, LEAST_SHARE, MOST_SHARE
from dataset_builder.languages import builder_language_of
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.layout import split_files
from lm_eval_longcode.core.lengths import WINDOWS
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.kinds import KINDS


class Defined(NamedTuple):
    function: Function
    called: frozenset[str]  # the names that its own code calls
    source: str


@functools.lru_cache(maxsize=1)
def _files(context: str) -> dict[str, str]:
    return dict(split_files(context))


@functools.lru_cache(maxsize=1)
def _context_faults(context: str) -> list[str]:
    faults = [fault for path, text in _files(context).items() if (fault := _file_fault(path, text))]
    if len(_files(context)) != len(split_files(context)):
        faults.append("two files have the same path")
    return faults


@functools.lru_cache(maxsize=4096)
def _file_fault(path: str, text: str) -> str | None:
    language = builder_language_of(path)
    if language is None or not syntax_of(language).is_valid(path, text, language.parse(path, text.encode())):
        return f"{path} does not parse"
    return None


@functools.lru_cache(maxsize=256)
def _definitions(path: str, text: str) -> dict[str, list[Defined]]:
    language, data = builder_language_of(path), text.encode()
    if language is None:
        return {}
    outline = language.outline(path, data)
    called = defaultdict(set)
    for site in outline.sites:
        if site.is_call:
            called[site.holder].add(site.name)
    found = defaultdict(list)
    for function in outline.functions:
        if not function.overload:
            source = data[function.start : function.end].decode()
            found[function.qualname].append(Defined(function, frozenset(called[function]), source))
    return found


def _find(files: Mapping[str, str], qualified_name: str) -> Defined | None:
    path, _, qualname = qualified_name.rpartition("::")
    found = _definitions(path, files.get(path, "")).get(qualname, [])
    return found[0] if len(found) == 1 else None


def check_sample(sample: Sample, siblings: Sequence[Sample]) -> Iterator[str]:
    entry, files = sample.entry, _files(sample.context)
    needed = (entry.prompt_tokens or 0) + entry.max_gen_toks
    if not LEAST_SHARE <= needed / WINDOWS[str(entry.length)] <= MOST_SHARE:
        yield f"prompt and budget are {needed} tokens, which is outside its length"
    if sample is siblings[0]:
        yield from _context_faults(sample.context)
    if both := set(sample.gold) & set(sample.neutral):
        yield f"{min(both)} is both gold and neutral"
    if len(sample.neutral) > len(sample.gold):
        yield "it has more neutral than gold names"
    gold = {name: found for name in sample.gold if (found := _find(files, name))}
    for name in sample.gold:
        if name not in gold:
            yield f"{name} is not defined exactly once in the context"
    if KINDS[entry.kind].has_one_answer:
        yield from _check_description(sample, gold)
    else:
        yield from _check_links(sample, gold)


def _check_description(sample: Sample, gold: Mapping[str, Defined]) -> Iterator[str]:
    for name, found in gold.items():
        path = found.function.path
        text, language = _files(sample.context)[path], builder_language_of(path)
        if language and cleaning_edits(language, path, text.encode()):
            yield f"{path} has a comment or a docstring"
        block = sample.context.index(f"File: {path}\n")
        depth = (sample.context.index(found.source, block) + len(found.source) / 2) / len(sample.context)
        if int(depth * FIFTHS) != int((sample.entry.depth or 0) * FIFTHS):
            yield f"{name} stands at {depth:.2f} of the context, which is not its depth"


def _check_links(sample: Sample, gold: Mapping[str, Defined]) -> Iterator[str]:
    """Each gold function must be within the question's number of calls, by the names that the functions call."""
    kind = KINDS[sample.entry.kind]
    asked = re.search(r"`([^`]+::[^`]+)`", sample.question)
    anchor = _find(_files(sample.context), asked[1]) if asked else None
    if anchor is None:
        yield "the function that the question names is not defined exactly once in the context"
        return
    if len({found.function.path for found in (anchor, *gold.values())}) < 2:
        yield "the evidence stands in one file"
    unlinked, frontier = dict(gold), [anchor]
    for _ in range(kind.hops or len(gold)):
        if kind.direction == "upstream":
            linked = [
                name for name, far in unlinked.items() if any(near.function.name in far.called for near in frontier)
            ]
        else:
            linked = [
                name for name, far in unlinked.items() if any(far.function.name in near.called for near in frontier)
            ]
        frontier = [unlinked.pop(name) for name in linked]
    for name in unlinked:
        yield f"no call links {name} to the function that the question names"


def question_of(sample: Sample) -> Hashable:
    """Return what a question keeps at every length: its text, gold and neutral names, and in `find` its fifth."""
    entry = sample.entry
    fifth = int((entry.depth or 0) * FIFTHS) if KINDS[entry.kind].has_one_answer else None
    return text_hash(sample.question), sample.gold, sample.neutral, fifth
