"""Flow: name the functions that receive one of the anchor's parameters, passed on by its bare name."""

from __future__ import annotations

import re

from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.kinds.codeladder.baselines import following
from lm_eval_longcode.kinds.codeladder.reading import Index, Shown
from lm_eval_longcode.kinds.codeladder.suite import RULES, ladder_kind

_STEPS = 4
QUESTION = (
    "Which functions receive the parameter `{parameter}` of `{function}`? A function receives it when a call's "
    "whole argument is that parameter's bare name, and may pass it on likewise under its own name for it, through "
    "any number of calls.\n\n" + RULES
)


def _called_with_the_name(index: Index, shown: Shown, sample: Sample) -> list[Shown]:
    """Return the called functions that also use the parameter's name."""
    parameter = re.compile(rf"\b{re.escape(sample.anchor.variable)}\b")
    callees = (callee for name in shown.called_names for callee in index.named.get(name, ()))
    return [callee for callee in callees if parameter.search(callee.source)]


FLOW = ladder_kind(
    "flow",
    asks="name the functions to which a given parameter is passed on",
    question=QUESTION,
    baselines={
        "lexical": following(_called_with_the_name, _STEPS),
        "same_file": following(_called_with_the_name, _STEPS, same_file=True),
    },
    direction="downstream",
)
