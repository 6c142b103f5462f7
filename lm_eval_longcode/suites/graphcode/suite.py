"""What the GraphCode kinds share."""

import functools
from collections.abc import Callable
from typing import Literal

from lm_eval_longcode.agent.episodes import AgentEpisode
from lm_eval_longcode.agent.setup import Setup, Wording
from lm_eval_longcode.agent.wording import AGENT_RULES, NO_TOOLS
from lm_eval_longcode.core.layout import fenced
from lm_eval_longcode.core.sample import Anchor, Entry, Sample
from lm_eval_longcode.languages import language_of
from lm_eval_longcode.scoring.grading import grade_name_set
from lm_eval_longcode.scoring.names import answer_names, format_answer
from lm_eval_longcode.suites.graphcode.baselines import everything, leftovers
from lm_eval_longcode.suites.kind import Kind, Script, Suite

GRAPHCODE = Suite(
    name="graphcode",
    title="GraphCode",
    main_key="f1",
    other_keys=("exact_match", "pass@0.5", "turns"),
    wording=Wording(no_context=lambda repo: NO_TOOLS, agent=AGENT_RULES),
    episode=AgentEpisode,
    rebuilds="GraphCode-Bench",
    has_language_keys=True,
    has_official_data=True,
)
_RULES = (
    "Count only functions and methods that are defined in the repository's source: no builtins, libraries, tests "
    "or module-level code. Follow the calls that can be resolved without running the code. A call inside a lambda "
    "or an anonymous callback belongs to the named function around it, and a function that is assigned to a "
    "variable or a field has that name. Overrides, constructors, properties (getters and setters), and calls whose "
    "target cannot be resolved neither earn nor cost. Give bare names, without class or file."
)


def question(kind: Kind, entry: Entry, anchor: Anchor, rules: str = _RULES) -> str:
    """Return all that follows the manual of the tools."""
    return (
        f"Repository: {entry.repo}\nFunction: `{anchor.qualname}`, in {anchor.path}\n\n"
        f"{fenced(anchor.text, entry.language)}\n\n{kind.ask(anchor)}\n{rules}\n"
    )


def stratum(
    direction: Literal["upstream", "downstream"], hops: int, asked: str, lexical: Callable[[Sample, Setup, int], Script]
) -> Kind:
    relation = "call a function" if direction == "upstream" else "a function calls"
    distance = "directly" if hops == 1 else f"within {hops} calls"
    return Kind(
        name=f"{direction}_{hops}hop",
        suite=GRAPHCODE,
        title=f"{direction} {hops}hop",
        asks=f"name, with the help of tools, the functions that {relation} {distance}",
        question=asked if hops == 1 else f"{asked} List both kinds together.",
        shows="source",
        answer="names",
        format_reply=format_answer,
        grader=grade_name_set,
        baselines={
            "everything": everything,
            "leftovers": leftovers,
            "lexical": lambda sample, setup: lexical(sample, setup, hops),
        },
        find_real_items=_real_names,
        has_depth=False,
        direction=direction,
        hops=hops,
    )


@functools.lru_cache(maxsize=8192)
def _defined_names(path: str, text: str) -> frozenset[str]:
    language = language_of(path)
    return frozenset(language.defined_names(text) if language else ())


def _real_names(sample: Sample, text: str) -> list[str]:
    """Return the reply's names that the tree defines a function of."""
    predicted = set(answer_names(text) or ())
    real = predicted.intersection([*sample.gold, *sample.neutral])
    if real != predicted:
        for path, source in sample.files.items():
            real |= predicted & _defined_names(path, source)
    return sorted(real)
