"""CU_SA: copy the one function that a description is of."""

from collections.abc import Sequence
from functools import partial

from lm_eval_longcode.core.layout import fenced
from lm_eval_longcode.scoring.grading import grade_functions
from lm_eval_longcode.suites.kind import Kind
from lm_eval_longcode.suites.longcodeu.baselines import best_by_bm25, copying_baselines
from lm_eval_longcode.suites.longcodeu.suite import LONGCODEU, real_function_names


def format_reply(sources: Sequence[str]) -> str:
    return fenced("\n\n".join(sources))


CU_SA = Kind(
    name="cu_sa",
    suite=LONGCODEU,
    title="CU_SA",
    asks="copy the function that a description is of",
    question=(
        "Exactly one function or method in the files above had this description:\n\n{description}\n\n"
        "Find it. Reply with its full source, from its `def` line to its end, and with nothing else."
    ),
    shows="description",
    answer="functions",
    format_reply=format_reply,
    grader=partial(grade_functions, has_one_answer=True),
    baselines=copying_baselines(format_reply, lexical=best_by_bm25(1)),
    find_real_items=real_function_names,
    has_one_answer=True,
)
