"""SRE: copy the five functions most similar to a cut-out one. T1 shows its source, T2 its signature and docstring."""

from collections.abc import Sequence
from dataclasses import replace

from lm_eval_longcode.scoring.grading import grade_functions
from lm_eval_longcode.suites.kind import Kind
from lm_eval_longcode.suites.longcodeu.baselines import best_by_bm25, copying_baselines
from lm_eval_longcode.suites.longcodeu.suite import (
    COPY_THEM,
    LONGCODEU,
    SHOWS_OUTLINE,
    SHOWS_SOURCE,
    real_function_names,
    under_markers,
)

_ASKED = (
    "Which 5 functions or methods in the files above are most similar to it in meaning and purpose? Put the "
    f"most similar first. {COPY_THEM}###### Top-1 ######\n<source>\n\n###### Top-2 ######\n<source>\n\n"
    "(and so on, to Top-5)"
)


def format_reply(sources: Sequence[str]) -> str:
    return under_markers("Top-{number}", sources)


SRE_T1 = Kind(
    name="sre_t1",
    suite=LONGCODEU,
    title="SRE_T1",
    asks="copy the five functions most like one, given its source",
    question=SHOWS_SOURCE + _ASKED,
    shows="source",
    answer="functions",
    format_reply=format_reply,
    grader=grade_functions,
    baselines=copying_baselines(format_reply, lexical=best_by_bm25(5)),
    find_real_items=real_function_names,
)
SRE_T2 = replace(
    SRE_T1,
    name="sre_t2",
    title="SRE_T2",
    asks="copy the five functions most like one, given its signature and docstring",
    question=SHOWS_OUTLINE + _ASKED,
    shows="outline",
)
