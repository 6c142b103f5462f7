"""Scores a sample's own reference reply, as a run would."""

from __future__ import annotations

from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.scoring.grades import Gold
from lm_eval_longcode.suites import KINDS

UNSCORABLE = "the reference reply does not score 1"


def score_of(sample: Sample, reply: str) -> float:
    return KINDS[sample.entry.kind].grade(reply, Gold(sample.gold, sample.neutral)).scores["score"]


def reference_fault(sample: Sample) -> str | None:
    """Return what is wrong, if the reference reply does not score 1."""
    if KINDS[sample.entry.kind].suite.is_likelihood:
        return None
    try:
        score = score_of(sample, sample.reference)
    except LongcodeError as error:
        return str(error)
    return None if score == 1 else f"the reference reply scores {score:.3f}"
