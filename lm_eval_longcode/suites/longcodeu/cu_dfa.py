"""CU_DFA: copy the lines of one function that bind or rebind one variable."""

import re
from collections.abc import Sequence

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.layout import split_files
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.scoring.functions import find_functions
from lm_eval_longcode.scoring.grading import grade_lines
from lm_eval_longcode.scoring.lines import code_lines
from lm_eval_longcode.suites.kind import Kind
from lm_eval_longcode.suites.longcodeu.suite import LONGCODEU, under_markers

_MOST_LOOKED_UP = 200  # distinct lines of a reply; more is a loop


def format_reply(lines: Sequence[str]) -> str:
    return under_markers("The extracted code line", lines)


def _real_lines(sample: Sample, text: str) -> list[str]:
    distinct = list(dict.fromkeys(code_lines(text) or ()))
    return [line for line in distinct[:_MOST_LOOKED_UP] if line in sample.context]


def _body_lines(sample: Sample) -> list[str]:
    """Return the lines of the function that the question names, without its first."""
    text = dict(split_files(sample.context)).get(sample.anchor.path, "")
    *classes, name = sample.anchor.qualname.split(".")
    if classes and (owner := re.search(rf"^\s*class {re.escape(classes[-1])}\b", text, re.MULTILINE)):
        text = text[owner.start() :]
    for function in find_functions(text):
        if function.name == name:
            return [line.strip() for line in function.text.split("\n")[1:]]
    return []


def _everything(sample: Sample, setup: Setup) -> str:
    return format_reply(_body_lines(sample))


def _lexical(sample: Sample, setup: Setup) -> str:
    name = sample.anchor.variable
    binds = re.compile(rf"^(\w+, )*{name}(, \w+)*(: [^=]+)? \S{{0,2}}= |for [\w, ]*\b{name}\b[\w, ]* in |as {name}\b")
    return format_reply([line for line in _body_lines(sample) if binds.search(line)])


CU_DFA = Kind(
    name="cu_dfa",
    suite=LONGCODEU,
    title="CU_DFA",
    asks="copy the lines of one function that bind one variable",
    question=(
        "In the function `{qualname}` of {path}, which lines bind or rebind the variable `{parameter}`? Count "
        "assignments, augmented assignments, `:=`, and the targets of `for` and `as`. Leave out lines that only "
        "read it. Copy each line exactly, in order. Reply in this form, and with nothing else:\n\n"
        "###### The extracted code line ######\n<line>\n\n###### The extracted code line ######\n<line>\n\n(and so on)"
    ),
    shows="variable",
    answer="lines",
    format_reply=format_reply,
    grader=grade_lines,
    baselines={"everything": _everything, "lexical": _lexical},
    find_real_items=_real_lines,
)
