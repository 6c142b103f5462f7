"""What the CodeLadder kinds share."""

from collections.abc import Mapping
from typing import Any

from lm_eval_longcode.agent.setup import Wording
from lm_eval_longcode.core.sample import DEFAULT_LENGTHS
from lm_eval_longcode.scoring.names import format_answer, grade_qualified_names
from lm_eval_longcode.suites.codeladder.baselines import everything, leftovers
from lm_eval_longcode.suites.codeladder.reading import real_functions
from lm_eval_longcode.suites.kind import Baseline, Kind, Suite

BUDGET = 1024  # tokens of a reply


def _no_context(repo: str) -> str:
    return f"(The files are not shown. Answer from what you know of the project {repo}.)"


CODELADDER = Suite(
    name="codeladder",
    title="CodeLadder",
    main_key="f1",
    other_keys=("exact_match",),
    wording=Wording(_no_context),
    budgets=dict.fromkeys((*DEFAULT_LENGTHS, "256k", "512k", "1m"), BUDGET),
    length_digits=4,
    has_language_keys=True,
    contexts=("full", "none", "tools", "retrieved", "evidence"),
)

# These sentences and the kinds' questions are released: datasets hold the hash of each question's text.
PREAMBLE = (
    "Read the following source files. They may come from several projects, and a file may be an excerpt. "
    "A question about them comes at the end.\n\n"
)
FORM = (
    "Name a function by its file's path and its class, if it has one. Answer in this form:\n"
    '<answer>["path::Class.method", "path::function"]</answer>'
)
RULES = (
    "Unrelated functions may have the same name, so follow each call by the imports and types. Count only functions "
    "that are defined {place}. A call in a lambda or closure belongs to the function around it. These neither earn nor "
    "cost, and nor does what is reached only through them: named nested functions, constructors, properties, stubs, "
    "overrides of the called method, calls through super, an alias, an interface or a trait, and functions passed as "
    "values. " + FORM
)


def ladder_kind(
    name: str, asks: str, question: str, baselines: Mapping[str, Baseline] | None = None, **fields: Any
) -> Kind:
    """Return a kind whose answer is a list of functions. `fields` are further ones of `Kind`."""
    return Kind(
        name=name,
        suite=CODELADDER,
        title=name,
        asks=asks,
        question=question,
        answer="names",
        format_reply=format_answer,
        grader=grade_qualified_names,
        baselines={"everything": everything, "leftovers": leftovers, **(baselines or {})},
        tool_baselines=("imports",) if "imports" in (baselines or {}) else (),
        find_real_items=real_functions,
        **fields,
    )
