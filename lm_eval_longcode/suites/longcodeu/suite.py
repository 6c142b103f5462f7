"""What the LongCodeU kinds share."""

import functools
import re
from collections.abc import Sequence

from lm_eval_longcode.agent.setup import Wording
from lm_eval_longcode.core.layout import fenced
from lm_eval_longcode.core.sample import DEFAULT_LENGTHS, Sample
from lm_eval_longcode.scoring.words import IDENTIFIER
from lm_eval_longcode.suites.kind import Suite

_DEFINED_NAME = re.compile(r"def +(\w+) *[(\[]")  # A pattern that starts with a word is much the fastest.

PREAMBLE = "Read the following material from one Python project. A question about it comes at the end.\n\n"
# The sentences that DRA's and SRE's questions share.
_CUT = "The function `{qualname}` was cut out of {path}."
SHOWS_SOURCE = _CUT + " This is its source:\n\n{source}\n\n"
SHOWS_OUTLINE = _CUT + " These are its signature and docstring:\n\n{source}\n\n"
COPY_THEM = "Copy each one in full, from its `def` line to its end. Reply in this form, and with nothing else:\n\n"


def _no_context(repo: str) -> str:
    return f"(The material is not shown. Answer from what you know{f' of the project {repo}' if repo else ''}.)"


LONGCODEU = Suite(
    name="longcodeu",
    title="LongCodeU",
    main_key="score",
    other_keys=("recall", "precision"),
    wording=Wording(_no_context),
    budgets={"8k": 2048, "16k": 2048, "32k": 2048, "64k": 4096, "128k": 4096},
    metric_title="F1 of recall and precision",
    rebuilds="LongCodeU",
    length_digits=3,
    lengths=DEFAULT_LENGTHS,
    has_official_data=True,
)


def under_markers(marker: str, items: Sequence[str]) -> str:
    """Write each item under a line such as `###### Top-1 ######`. `marker` may hold `{number}`."""
    blocks = (f"###### {marker.format(number=number)} ######\n{item}" for number, item in enumerate(items, 1))
    return fenced("\n\n".join(blocks), "")


@functools.lru_cache(maxsize=16)
def _defined_names(context: str) -> frozenset[str]:
    return frozenset(_DEFINED_NAME.findall(context))


def real_function_names(sample: Sample, text: str) -> list[str]:
    """Return the words of a reply that name a function of the context."""
    return sorted(_defined_names(sample.context).intersection(IDENTIFIER.findall(text)))


# How prompt version 1 and the official prompts introduce the anchor of DRA and SRE.
_ANCHOR = re.compile(
    r"\AQuestion: The function `(?:[^`]*\.)?(\w+)` was cut out of "
    r"|The programming requirement of the (?:\S*\.)?(\w+) function is:"
    r"|The (?:given|target) function is:(?s:.*?)\bdef (\w+)"
)


def anchor_name_in(question: str) -> str:
    """Return the name of the function that a DRA or SRE question is about. Empty if it does not tell."""
    found = _ANCHOR.search(question)
    return found[found.lastindex or 0] if found else ""
