"""What the CodeLadder baselines share. They read the prompt, and never the gold."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.kinds.codeladder.reading import Index, Shown, index_of
from lm_eval_longcode.kinds.kind import Baseline
from lm_eval_longcode.scoring.names import format_answer

Step = Callable[[Index, Shown, Sample], list[Shown]]  # the functions whose names link them to this one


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
