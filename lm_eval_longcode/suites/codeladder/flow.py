"""Flow: name the functions that receive one of the anchor's parameters, passed on by its bare name."""

import re

from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.suites.codeladder.baselines import Reached, by_imports, following
from lm_eval_longcode.suites.codeladder.linking import Linker, is_passed, split_arguments
from lm_eval_longcode.suites.codeladder.reading import Index, Shown
from lm_eval_longcode.suites.codeladder.suite import RULES, ladder_kind

_STEPS = 4
_LINKED_STEPS = 8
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


def _parameters(shown: Shown) -> list[str]:
    """Return the names of a function's parameters, without its receiver."""
    opening = re.search(rf"{re.escape(shown.name)}\b[^(]*\(", shown.source)
    texts = split_arguments(shown.source, opening.end()) if opening else []
    names = [re.split(r"[?:=]", text)[0].strip().rpartition(" ")[2].lstrip("&") for text in texts]
    return [name for name in names if name not in ("self", "cls", "this", "/")]


def _receivers(linker: Linker, near: Reached) -> list[Reached]:
    reached = []
    for site, callee in linker.calls(near.shown, near.variable):
        parameters = _parameters(callee)
        for position, argument in enumerate(split_arguments(near.shown.source, site.end)):
            if is_passed(near.variable, argument):
                keyword, equals, _ = argument.partition("=")
                name = keyword.strip() if equals else "".join(parameters[position : position + 1])
                reached.append(Reached(callee, name or "?"))
    return reached


FLOW = ladder_kind(
    "flow",
    asks="name the functions to which a given parameter is passed on",
    question=QUESTION,
    baselines={
        "imports": by_imports(_receivers, _LINKED_STEPS),
        "lexical": following(_called_with_the_name, _STEPS),
        "same_file": following(_called_with_the_name, _STEPS, same_file=True),
    },
    direction="downstream",
)
