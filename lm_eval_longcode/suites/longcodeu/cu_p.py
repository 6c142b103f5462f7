"""CU_P: list the functions that are defined outside any class or function, in order."""

import re
from collections.abc import Sequence

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.scoring.grading import grade_ordered_names
from lm_eval_longcode.suites.kind import Kind
from lm_eval_longcode.suites.longcodeu.baselines import all_functions, unused_functions
from lm_eval_longcode.suites.longcodeu.suite import LONGCODEU, real_function_names


def format_reply(names: Sequence[str]) -> str:
    return f"Function_names = [{', '.join(names)}]"


def _everything(sample: Sample, setup: Setup) -> str:
    return format_reply([function.name for function in all_functions(sample)])


def _leftovers(sample: Sample, setup: Setup) -> str:
    return format_reply([function.name for function in unused_functions(sample)])


def _lexical(sample: Sample, setup: Setup) -> str:
    return format_reply(re.findall(r"^(?:async )?def (\w+)", sample.context, re.MULTILINE))


CU_P = Kind(
    name="cu_p",
    suite=LONGCODEU,
    title="CU_P",
    asks="list the top-level functions, in order",
    question=(
        "List the name of every function in the files above that is defined outside any class and outside any "
        "other function, with `def` or `async def`. Count those under `if` or `try` too. Keep the order in which "
        "they appear, and repeat a name each time that it is defined. Reply in this form, and with nothing else:\n\n"
        "Function_names = [<name>, <name>, ...]"
    ),
    shows="nothing",
    answer="names",
    format_reply=format_reply,
    grader=grade_ordered_names,
    baselines={"everything": _everything, "leftovers": _leftovers, "lexical": _lexical},
    find_real_items=real_function_names,
    has_depth=False,
)
