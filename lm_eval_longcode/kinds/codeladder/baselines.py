"""What the CodeLadder baselines share. They read the prompt, and never the gold."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.kinds.codeladder.calls import sites_with
from lm_eval_longcode.kinds.codeladder.exploring import TreeReader
from lm_eval_longcode.kinds.codeladder.linking import Linker
from lm_eval_longcode.kinds.codeladder.reading import Index, Shown, index_of
from lm_eval_longcode.kinds.kind import Baseline, Script
from lm_eval_longcode.scoring.names import format_answer
from lm_eval_longcode.scoring.qualified_names import QualifiedName

Step = Callable[[Index, Shown, Sample], list[Shown]]  # the functions whose names link them to this one
_DEFINES = (  # a search for the definition of NAME, in any of the languages
    r"\b(?:def|fn|function\*?|const) +NAME\b|"
    r"^\s+(?:(?:async|static|private|protected|public|override) +)*#?NAME(?:[(<].*[{(<]$|\($| = )"
)


class Reached(NamedTuple):
    shown: Shown
    variable: str = ""  # its own name for the value that a question follows


LinkedStep = Callable[[Linker, Reached], list[Reached]]


def answer(functions: Iterable[Shown]) -> str:
    return format_answer(list(dict.fromkeys(str(shown.function) for shown in functions)))


def everything(sample: Sample, setup: Setup) -> str:
    return answer(index_of(sample.context).functions)


def leftovers(sample: Sample, setup: Setup) -> str:
    """Without reading the question, list the functions that look like evidence: they are called, and they call."""
    index = index_of(sample.context)

    def links(shown: Shown) -> int:
        return min(len(index.calling.get(shown.name, ())), sum(name in index.named for name in shown.called_names))

    return answer(sorted(index.functions, key=links, reverse=True)[:15])


def following(step: Step, hops: int, same_file: bool = False) -> Baseline:
    """Return a baseline that follows names from the anchor, for so many hops.

    With `same_file` it uses one thing more than names: that no two functions of a file share one.
    """

    def baseline(sample: Sample, setup: Setup) -> str:
        index = index_of(sample.context)
        anchors = frontier = index.find(sample.anchor.text)
        found = dict.fromkeys(anchors)
        for _ in range(hops):
            reached = []
            for near in frontier:
                linked = step(index, near, sample)
                if same_file:
                    linked = [far for far in linked if far.function.path == near.function.path]
                reached += [far for far in linked if far not in found]
            frontier = list(dict.fromkeys(reached))
            found |= dict.fromkeys(frontier)
        return answer(list(found)[len(anchors) :])

    return baseline


def by_imports(step: LinkedStep, hops: int, is_upstream: bool = False) -> Baseline:
    """Return the baseline `imports`, which follows calls as `Linker` guesses them. With tools, it first finds files."""

    def baseline(sample: Sample, setup: Setup) -> Script:
        reader = TreeReader(setup) if setup.has_tools else None
        if reader:
            yield from reader.read([sample.anchor.path])
        index = reader.index if reader else index_of(sample.context)
        project = sample.anchor.path.partition("/")[0]
        frontier = [Reached(shown, sample.anchor.variable) for shown in index.find(sample.anchor.text)]
        found = dict.fromkeys(frontier)
        for _ in range(hops):
            if reader and is_upstream:
                yield from reader.read_files_with(r"\bNAME\b", (near.shown.name for near in frontier), project)
            elif reader:
                names = (site.name for near in frontier for site in sites_with(near.shown, near.variable))
                yield from reader.read_files_with(_DEFINES, names, project)
            linker = _linker(index, project, len(index.files))
            frontier = list(dict.fromkeys(far for near in frontier for far in step(linker, near) if far not in found))
            found |= dict.fromkeys(frontier)
        anchor = QualifiedName.parse(sample.anchor.text)
        yield answer(far.shown for far in found if far.shown.function != anchor)

    return baseline


@functools.lru_cache(maxsize=16)
def _linker(index: Index, project: str, file_count: int) -> Linker:
    """An agent's index grows, so the number of its files is part of the key."""
    return Linker(index, project)
