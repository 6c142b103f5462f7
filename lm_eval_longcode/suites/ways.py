"""Prompt version 4: asking with tools, retrieved code or evidence. No dataset has it, and its text may not change."""

import functools
from dataclasses import replace

from lm_eval_longcode.agent.setup import Wording
from lm_eval_longcode.agent.tools import ALL_TOOLS
from lm_eval_longcode.agent.wording import AgentRules
from lm_eval_longcode.core.layout import split_files
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.sample import Hop, Sample
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.scoring.name_grammar import QualifiedName
from lm_eval_longcode.suites import KINDS, Suite
from lm_eval_longcode.suites.codeladder import retrieval

GRAPHCODE_AGENT = AgentRules(ALL_TOOLS)
LADDER_AGENT = AgentRules(
    ALL_TOOLS, "the source files of a repository", '<answer>["path::Class.method", "path::function"]</answer>'
)
_ABOUT_THE_FILES = "Each top folder is a project, and a file may be an excerpt.\n\n"


@functools.lru_cache(maxsize=2)
def _tree(context: str) -> dict[str, str]:
    """The episodes of a context share one copy of its files."""
    return dict(sorted(split_files(context)))


def as_tree(sample: Sample, options: Options) -> Sample:
    """Return the sample as an agent gets it. It keeps its `context`, in which a reply's names are looked up."""
    question = KINDS[sample.entry.kind].ask(sample.anchor, place="in the repository")
    gold_files = tuple(QualifiedName.parse(item).path for item in sample.gold)
    return replace(
        sample,
        preamble="",
        question=_ABOUT_THE_FILES + question,
        files=_tree(sample.context),
        hops=(Hop(names=(), files=gold_files),),
    )


PROMPT_VERSION = "4"


def is_asked_for(options: Options) -> bool:
    return options.context not in ("full", "none") or options.search_code == "on"


def wording(released: Wording, options: Options) -> Wording:
    """Return what the options make of a release's wording."""
    if options.context == "tools":
        return replace(released, agent=LADDER_AGENT, present=as_tree)
    if options.context == "retrieved":
        return replace(released, present=retrieval.retrieved)
    if options.context == "evidence":
        return replace(released, present=retrieval.evidence_only)
    if options.search_code == "on":
        return replace(released, agent=GRAPHCODE_AGENT)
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
