"""Prompt version 4: other ways to ask a dataset's questions. Once released, nothing that it says may change.

No dataset has this version. A run has it when its options ask for one of these ways.
"""

from __future__ import annotations

from dataclasses import replace

from lm_eval_longcode.agent.setup import Wording
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import Suite
from lm_eval_longcode.suites.codeladder import retrieval, tools

PROMPT_VERSION = "4"


def is_asked_for(options: Options) -> bool:
    return options.context not in ("full", "none") or options.search_code == "on"


def wording(released: Wording, options: Options) -> Wording:
    """Return what the options make of a release's wording."""
    if options.context == "tools":
        return replace(released, agent=tools.LADDER_AGENT, present=tools.as_tree)
    if options.context == "retrieved":
        return replace(released, present=retrieval.retrieved)
    if options.context == "evidence":
        return replace(released, present=retrieval.evidence_only)
    if options.search_code == "on":
        return replace(released, agent=tools.GRAPHCODE_AGENT)
    return released


def checked_options(suite: Suite, options: Options) -> Options:
    """Refuse a way that the suite lacks. Return the options with `search_code` on only where it adds the tool."""
    if options.context not in suite.contexts:
        raise LongcodeError(
            f"{suite.title} has no context={options.context}. Choose from: {', '.join(suite.contexts)}; or run the "
            "CodeLadder tasks in a command of their own."
        )
    if options.context == "retrieved":
        retrieval.load_retriever(options.retriever)
    elif (options.retriever, options.retrieved_tokens) != (Options.retriever, Options.retrieved_tokens):
        raise LongcodeError('`retriever` and `retrieved_tokens` need "context": "retrieved". Add it, or drop them.')
    if suite.is_agent and suite.has_tools(options.context):
        return options
    return replace(options, search_code="off")
