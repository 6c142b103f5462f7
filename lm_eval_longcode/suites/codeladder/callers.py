"""Callers: name the functions that reach the anchor within 2 calls."""

from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.suites.codeladder.baselines import Reached, by_imports, following
from lm_eval_longcode.suites.codeladder.linking import Linker
from lm_eval_longcode.suites.codeladder.reading import Index, Shown
from lm_eval_longcode.suites.codeladder.suite import RULES, ladder_kind

HOPS = 2
QUESTION = (
    "Which functions reach `{function}` within 2 calls? List those that call it, and those that call one of "
    "them.\n\n" + RULES
)


def _call_its_name(index: Index, shown: Shown, sample: Sample) -> list[Shown]:
    return index.calling.get(shown.name, [])


def _linked_callers(linker: Linker, near: Reached) -> list[Reached]:
    return [Reached(caller) for caller in linker.callers(near.shown)]


CALLERS = ladder_kind(
    "callers",
    asks="name the functions that reach a given one within 2 calls",
    question=QUESTION,
    baselines={
        "imports": by_imports(_linked_callers, HOPS, is_upstream=True),
        "lexical": following(_call_its_name, HOPS),
        "same_file": following(_call_its_name, HOPS, same_file=True),
    },
    direction="upstream",
    hops=HOPS,
)
