"""The wording of the GraphCode questions."""

from __future__ import annotations

from lm_eval_longcode.core.layout import fenced
from lm_eval_longcode.core.sample import Anchor, Entry

_BOTH = " List both kinds together."
_ASKED = {
    "upstream_1hop": "Which functions call `{name}` directly?",
    "upstream_2hop": "Which functions call `{name}` directly, and which functions call those?" + _BOTH,
    "downstream_1hop": "Which functions does `{name}` call directly?",
    "downstream_2hop": "Which functions does `{name}` call directly, and which do those call?" + _BOTH,
}
_RULES = (
    "Count only functions and methods that are defined in the repository's source: no builtins, libraries, tests "
    "or module-level code. Follow the calls that can be resolved without running the code. A call inside a lambda "
    "or an anonymous callback belongs to the named function around it, and a function that is assigned to a "
    "variable or a field has that name. Overrides, constructors, properties (getters and setters), and calls whose "
    "target cannot be resolved neither earn nor cost. Give bare names, without class or file."
)
# The official records have no neutral names, and their filters are not published.
OFFICIAL_RULES = (
    "Count only functions and methods that are defined in the repository: no builtins or libraries. "
    "Give bare names, without class or file."
)


def question(entry: Entry, anchor: Anchor, rules: str = _RULES) -> str:
    return (
        f"Repository: {entry.repo}\nFunction: `{anchor.qualname}`, in {anchor.path}\n\n"
        f"{fenced(anchor.text, entry.language)}\n\n"
        f"Question: {_ASKED[entry.kind].format(name=anchor.qualname)}\n\n{rules}\n"
    )
