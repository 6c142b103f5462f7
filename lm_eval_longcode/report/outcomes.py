"""What became of each sample: its replies graded once, and the numbers that the tables average."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.report.failures import CAUSES, Cause, diagnose, names_only_f1
from lm_eval_longcode.report.transcripts import count_tool_calls
from lm_eval_longcode.scoring.grades import Grade
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.judging import grade_record, result_values

TOKEN_KEYS = ("prompt_tokens", "cached_tokens", "completion_tokens", "reasoning_tokens")  # of `Record.usage`


@dataclass
class Draw:
    """One reply to a sample, or one episode. A sample has several with `repeats`, or over seeds."""

    record: Record
    grade: Grade | None = None  # by today's scorer; None if the draw has no reply that was scored
    causes: list[Cause | None] = field(default_factory=list)  # for each of the grade's marks
    values: dict[str, float] = field(default_factory=dict)  # `score` is the logged one


@dataclass
class Outcome:
    """One run's result on one sample."""

    record: Record  # as it was logged
    draws: list[Draw]
    values: dict[str, float]  # means over the draws; empty if none was scored


def loss_key(cause: Cause) -> str:
    return f"lost_{cause}"


def outcome_of(record: Record) -> Outcome:
    draws = []
    logged_scores = iter(record.draw_scores)
    for draw in (record, *record.other_draws):
        if draw.status in SCORED:
            draws.append(_graded(draw, next(logged_scores, draw.scores["score"])))
        else:
            draws.append(Draw(draw))
    values = _means([draw.values for draw in draws])
    if values:
        logged = result_values(record, [*record.scores, *KINDS[record.kind].suite.other_keys])
        values |= {key: value for key, value in logged.items() if value is not None}
    return Outcome(record, draws, values)


def merge_seeds(outcomes: Sequence[Outcome]) -> Outcome:
    """Return one outcome for a sample that ran under several seeds, with the means of those that scored it."""
    first = next((outcome for outcome in outcomes if outcome.values), outcomes[0])
    draws = [draw for outcome in outcomes for draw in outcome.draws]
    return Outcome(first.record, draws, _means([outcome.values for outcome in outcomes]))


def _graded(record: Record, score: float) -> Draw:
    kind = KINDS[record.kind]
    draw = Draw(record, values={"score": score})
    values = draw.values
    if not kind.suite.is_likelihood:
        draw.grade = grade_record(record) if record.gold else None  # A shared result has neither gold nor reply.
        losses, draw.causes = diagnose(record, draw.grade, score)
        values |= {loss_key(cause): losses.get(cause, 0.0) for cause in CAUSES}
    if draw.grade and kind.answer == "functions":
        values["names_f1"] = names_only_f1(draw.grade)
    if record.turns is not None:
        values["turns"] = record.turns
    if record.transcript or record.tool_calls is not None:
        values["tool_calls"] = count_tool_calls(record)
    if record.evidence_recall is not None:
        values["evidence_recall"] = record.evidence_recall
    if record.gold_files:
        opened = set(record.gold_files).intersection(record.files_opened)
        values["gold_files_opened"] = len(opened) / len(record.gold_files)
    if record.usage:
        values |= {key: record.usage.get(key, 0) for key in TOKEN_KEYS}
    return draw


def _means(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    if len(rows) == 1:
        return dict(rows[0])
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: statistics.fmean(row[key] for row in rows if key in row) for key in keys}
