"""Direct: name the functions that the anchor itself calls."""

from lm_eval_longcode.suites.codeladder.suite import RULES, ladder_kind

DIRECT = ladder_kind(
    "direct",
    asks="name the functions that a given one calls",
    question="Which functions does `{function}` call itself?\n\n" + RULES,
)
