"""LDU: copy the reference entry of a named API out of a project's documentation."""

from collections.abc import Sequence

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.layout import fenced, split_pages
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.scoring.grading import PAGE_ITEM, grade_page
from lm_eval_longcode.scoring.pages import page_text
from lm_eval_longcode.suites.kind import Kind
from lm_eval_longcode.suites.longcodeu.suite import LONGCODEU

_MIN_COPIED_SHARE = 0.9  # of a page's lines, for it to count as copied
_MOST_LOOKED_UP = 200  # lines of a reply


def format_reply(texts: Sequence[str], number: int = 0) -> str:
    return fenced(f"# The sequence number\n{number}\n\n# The complete documentation\n" + "\n\n".join(texts), "")


def _real_page(sample: Sample, text: str) -> list[str]:
    """Return the reply's one item if its page was copied from the context."""
    lines = [line.strip() for line in page_text(text).split("\n") if line.strip()][:_MOST_LOOKED_UP]
    copied = sum(line in sample.context for line in lines)
    return [PAGE_ITEM] if lines and copied >= _MIN_COPIED_SHARE * len(lines) else []


def _everything(sample: Sample, setup: Setup) -> str:
    return format_reply([page.text for page in split_pages(sample.context)])


def _lexical(sample: Sample, setup: Setup) -> str:
    for page in split_pages(sample.context):
        if page.title.partition("(")[0] == sample.anchor.text:
            return format_reply([page.text], page.number)
    return ""


LDU = Kind(
    name="ldu",
    suite=LONGCODEU,
    title="LDU",
    asks="copy a named API's entry out of the documentation",
    question=(
        "Find the reference entry of this API among the pages above:\n\n{text}\n\n"
        "Give the entry's number, and copy all of its text between <BEGIN> and <END> exactly. Reply in this form, "
        "and with nothing else:\n\n# The sequence number\n<number>\n\n# The complete documentation\n<text>"
    ),
    answer="page",
    format_reply=format_reply,
    grader=grade_page,
    baselines={"everything": _everything, "lexical": _lexical},
    find_real_items=_real_page,
    has_one_answer=True,
)
