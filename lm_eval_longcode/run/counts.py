"""Counts of what befell a run's samples, for the closing summary and the report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.legacy.runs import says_that_window_filled
from lm_eval_longcode.scoring.replies import MAX_REPLY_CHARACTERS
from lm_eval_longcode.scoring.symptoms import holds_no_answer, is_repeated


class Counts(NamedTuple):
    """With `repeats`, each draw counts as a sample."""

    samples: int
    cut_off: int  # the budget cut off a reply that was not repeated output
    repeated: int  # the last reply was one character or token, over and over
    oversized: int  # it was too large to read
    past_trained_window: int
    window_full: int  # the window cut the episode short
    filtered: int  # the provider's content filter gave an error
    reasoning_only: int  # the last reply held reasoning and no answer
    usage: dict[str, int]
    served_models: list[str]


def count(records: Iterable[Record]) -> Counts:
    draws = [draw for record in records for draw in (record, *record.other_draws)]
    usage: Counter[str] = Counter()
    for draw in draws:
        usage.update(draw.usage)
    symptoms = Counter(symptom for draw in draws for symptom in symptoms_of(draw))
    return Counts(
        samples=len(draws),
        cut_off=sum(map(was_cut_off, draws)),
        repeated=symptoms["repeated"],
        oversized=symptoms["oversized"],
        past_trained_window=sum(draw.past_trained_window and draw.status in SCORED for draw in draws),
        window_full=sum(map(_was_cut_short, draws)),
        filtered=sum(draw.filtered for draw in draws),
        reasoning_only=symptoms["reasoning_only"],
        usage=dict(usage),
        served_models=sorted({name for draw in draws for name in draw.served_models}),
    )


def symptoms_of(record: Record) -> list[str]:
    """Name what only the text of a record's reply tells."""
    if record.symptoms is not None:
        return record.symptoms
    signs = {
        "repeated": is_repeated_output(record),
        "oversized": len(record.reply) > MAX_REPLY_CHARACTERS,
        "reasoning_only": _holds_only_reasoning(record),
    }
    return [name for name, is_present in signs.items() if is_present]


def is_repeated_output(record: Record) -> bool:
    if record.symptoms is not None:
        return "repeated" in record.symptoms
    return record.status in SCORED and is_repeated(record.reply or record.reasoning)


def was_cut_off(record: Record) -> bool:
    return record.status in SCORED and record.cut_off > 0 and not is_repeated_output(record)


def _was_cut_short(record: Record) -> bool:
    return record.status in SCORED and (record.window_full or says_that_window_filled(record))


def _holds_only_reasoning(record: Record) -> bool:
    has_reasoned = record.reasoning or record.reply.strip() or (record.turns is None and record.cut_off)
    return record.status in SCORED and bool(has_reasoned) and holds_no_answer(record.reply, record.reasoning)
