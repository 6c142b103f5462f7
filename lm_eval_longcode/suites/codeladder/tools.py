"""The episodes that have the tool `search_code`: CodeLadder's, and on request GraphCode's."""

from __future__ import annotations

import functools
from dataclasses import replace

from lm_eval_longcode.agent.tools import ALL_TOOLS
from lm_eval_longcode.agent.wording import AgentRules
from lm_eval_longcode.core.layout import split_files
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.sample import Hop, Sample
from lm_eval_longcode.scoring.name_grammar import QualifiedName
from lm_eval_longcode.suites import KINDS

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
