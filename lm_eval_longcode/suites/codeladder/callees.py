"""Callees: name the functions that the anchor reaches within 3 calls."""

from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.suites.codeladder.baselines import Reached, by_imports, following
from lm_eval_longcode.suites.codeladder.linking import Linker
from lm_eval_longcode.suites.codeladder.reading import Index, Shown
from lm_eval_longcode.suites.codeladder.suite import RULES, ladder_kind

HOPS = 3
QUESTION = (
    "Which functions does `{function}` reach within 3 calls? List those that it calls, those that they call, and "
    "those that these call.\n\n" + RULES
)


def _have_a_called_name(index: Index, shown: Shown, sample: Sample) -> list[Shown]:
    return [callee for name in shown.called_names for callee in index.named.get(name, ())]


def _linked_callees(linker: Linker, near: Reached) -> list[Reached]:
    return [Reached(callee) for _, callee in linker.calls(near.shown)]


CALLEES = ladder_kind(
    "callees",
    asks="name the functions that a given one reaches within 3 calls",
    question=QUESTION,
    baselines={
        "imports": by_imports(_linked_callees, HOPS),
        "lexical": following(_have_a_called_name, HOPS),
        "same_file": following(_have_a_called_name, HOPS, same_file=True),
    },
    direction="downstream",
    hops=HOPS,
)
