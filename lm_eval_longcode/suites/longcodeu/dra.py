"""DRA: copy the functions that a cut-out function calls. T1 shows its source, T2 its signature and docstring.

Each copied function is paired with a gold one. Recall and precision are CodeBLEU's, and `score` is their harmonic mean.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.scoring.functions import FunctionText
from lm_eval_longcode.scoring.grading import grade_functions
from lm_eval_longcode.suites.kind import Kind
from lm_eval_longcode.suites.longcodeu.baselines import all_functions, best_by_bm25, copying_baselines
from lm_eval_longcode.suites.longcodeu.suite import (
    COPY_THEM,
    LONGCODEU,
    SHOWS_OUTLINE,
    SHOWS_SOURCE,
    real_function_names,
    under_markers,
)

_RULES = (
    "Leave out constructors, properties, and functions that are not defined in the files above. "
    f"{COPY_THEM}###### function_1 ######\n<source>\n\n###### function_2 ######\n<source>\n\n(and so on)"
)


def format_reply(sources: Sequence[str]) -> str:
    return under_markers("function_{number}", sources)


def _called_by_name(sample: Sample) -> list[FunctionText]:
    called = set(re.findall(r"(\w+)\(", sample.anchor.text))
    return [function for function in all_functions(sample) if function.name in called]


DRA_T1 = Kind(
    name="dra_t1",
    suite=LONGCODEU,
    title="DRA_T1",
    asks="copy the functions that a function calls, given its source",
    question=f"{SHOWS_SOURCE}Which functions and methods in the files above does it call directly? {_RULES}",
    shows="source",
    answer="functions",
    format_reply=format_reply,
    grader=grade_functions,
    baselines=copying_baselines(format_reply, lexical=_called_by_name),
    find_real_items=real_function_names,
)
DRA_T2 = replace(
    DRA_T1,
    name="dra_t2",
    title="DRA_T2",
    asks="copy the functions that a function calls, given its signature and docstring",
    question=f"{SHOWS_OUTLINE}Which functions and methods in the files above would its body call directly? {_RULES}",
    shows="outline",
    baselines=copying_baselines(format_reply, best_by_bm25(2)),
)
