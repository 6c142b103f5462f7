"""The tool `search_code`, and the episodes that have it: CodeLadder's, and on request GraphCode's."""

from __future__ import annotations

import functools
from dataclasses import replace

from lm_eval_longcode.agent import wording as v1
from lm_eval_longcode.agent.setup import AgentRules
from lm_eval_longcode.agent.tools.search_code import SearchCode
from lm_eval_longcode.core.layout import split_files
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.sample import Hop, Sample
from lm_eval_longcode.scoring.name_grammar import QualifiedName
from lm_eval_longcode.suites import KINDS

SEARCH_CODE = SearchCode(
    description=(
        "Shows the lines of all files that match a regular expression, as path:number: line. Optional: path limits "
        "it to a folder or a file, and start is the number of the first match to show."
    ),
    max_seconds=2.0,
    no_match=v1.SEARCH_IN_FILE.no_match,
    bad_pattern=v1.SEARCH_IN_FILE.bad_pattern,
    too_many_repeats=v1.SEARCH_IN_FILE.too_many_repeats,
    too_slow=v1.SEARCH_IN_FILE.too_slow,
    left_out="at least {count} more matches. Narrow the pattern or the path, or go on with start={start}",
    no_path="There is no folder or file {path}. Leave path out to search everything.",
    past_the_end="There are fewer than {start} matches.",
)
TOOLS = (*v1.TOOLS, SEARCH_CODE)


def _with_search_code(subject: str, answer_form: str) -> AgentRules:
    return replace(
        v1.AGENT_RULES,
        tools=TOOLS,
        manual=functools.partial(v1.manual, tools=TOOLS, subject=subject, answer_form=answer_form),
        reminder=v1.AGENT_RULES.reminder.replace(v1.ANSWER_FORM, answer_form),
        last_turn=v1.AGENT_RULES.last_turn.replace(v1.ANSWER_FORM, answer_form),
    )


GRAPHCODE_AGENT = _with_search_code(v1.SUBJECT, v1.ANSWER_FORM)
LADDER_AGENT = _with_search_code(
    "the source files of a repository", '<answer>["path::Class.method", "path::function"]</answer>'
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
