"""The wording of the LongCodeU questions."""

from __future__ import annotations

import re

from lm_eval_longcode.core.layout import SEPARATOR, fenced
from lm_eval_longcode.core.sample import Anchor

PREAMBLE = "Read the following material from one Python project. A question about it comes at the end.\n\n"

_CUT = "The function `{qualname}` was cut out of {path}."
_SOURCE = f"{_CUT} This is its source:\n\n{{block}}\n\n"
_OUTLINE = f"{_CUT} These are its signature and docstring:\n\n{{block}}\n\n"
_COPY = "Copy each one in full, from its `def` line to its end. Reply in this form, and with nothing else:\n\n"
_CALLEES = (
    "Leave out constructors, properties, and functions that are not defined in the files above. "
    f"{_COPY}###### function_1 ######\n<source>\n\n###### function_2 ######\n<source>\n\n(and so on)"
)
_SIMILAR = (
    "Which 5 functions or methods in the files above are most similar to it in meaning and purpose? Put the "
    f"most similar first. {_COPY}###### Top-1 ######\n<source>\n\n###### Top-2 ######\n<source>\n\n"
    "(and so on, to Top-5)"
)
_QUESTIONS = {
    "cu_p": (
        "List the name of every function in the files above that is defined outside any class and outside any "
        "other function, with `def` or `async def`. Count those under `if` or `try` too. Keep the order in which "
        "they appear, and repeat a name each time that it is defined. Reply in this form, and with nothing else:\n\n"
        "Function_names = [<name>, <name>, ...]"
    ),
    "cu_dfa": (
        "In the function `{qualname}` of {path}, which lines bind or rebind the variable `{variable}`? Count "
        "assignments, augmented assignments, `:=`, and the targets of `for` and `as`. Leave out lines that only "
        "read it. Copy each line exactly, in order. Reply in this form, and with nothing else:\n\n"
        "###### The extracted code line ######\n<line>\n\n###### The extracted code line ######\n<line>\n\n(and so on)"
    ),
    "cu_sa": (
        "Exactly one function or method in the files above had this description:\n\n{text_block}\n\n"
        "Find it. Reply with its full source, from its `def` line to its end, and with nothing else."
    ),
    "dra_t1": f"{_SOURCE}Which functions and methods in the files above does it call directly? {_CALLEES}",
    "dra_t2": f"{_OUTLINE}Which functions and methods in the files above would its body call directly? {_CALLEES}",
    "sre_t1": _SOURCE + _SIMILAR,
    "sre_t2": _OUTLINE + _SIMILAR,
    "ldu": (
        "Find the reference entry of this API among the pages above:\n\n{anchor}\n\n"
        "Give the entry's number, and copy all of its text between <BEGIN> and <END> exactly. Reply in this form, "
        "and with nothing else:\n\n# The sequence number\n<number>\n\n# The complete documentation\n<text>"
    ),
}


def no_context(repo: str) -> str:
    """Return what stands in for the context in the memorisation check."""
    return f"(The material is not shown. Answer from what you know{f' of the project {repo}' if repo else ''}.)"


def question(kind: str, anchor: Anchor) -> str:
    """Return all that follows the context."""
    text = _QUESTIONS[kind].format(
        anchor=anchor.text,
        path=anchor.path,
        qualname=anchor.qualname,
        variable=anchor.variable,
        block=fenced(anchor.text),
        text_block=fenced(anchor.text, "text"),
    )
    return f"{SEPARATOR}Question: {text}\n"


def cut_anchor_place(question: str) -> tuple[str, str]:
    """Return the qualified name and the path that `_CUT` was filled with. An export of format 1 has them only there."""
    found = re.search(r"The function `(.+?)` was cut out of (.+)\. (?:This is|These are) its ", question)
    return (found[1], found[2]) if found else ("", "")
