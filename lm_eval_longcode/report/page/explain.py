"""What the page says of one reply to explain its score."""

from __future__ import annotations

import difflib
from dataclasses import replace
from typing import NamedTuple

from lm_eval_longcode.report.failures import CAUSE_TITLES, CAUSES
from lm_eval_longcode.report.outcomes import Draw, loss_key
from lm_eval_longcode.report.page.items import ListedItem, group_of, items_of
from lm_eval_longcode.report.tables.table import number
from lm_eval_longcode.report.transcripts import LoggedTurn, read_turns
from lm_eval_longcode.results.diagnosis import count
from lm_eval_longcode.scoring.grades import Mark
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.kind import AnswerForm
from lm_eval_longcode.suites.source_lookup import SourceLookup

_ASKED_FOR: dict[AnswerForm, str] = {
    "names": "no list of names in the asked form",
    "lines": "no line of code",
    "functions": "no function's definition",
    "page": "no text of an entry",
}
_DIFF_CONTEXT = 2  # lines
_MAX_DIFF_LINES = 400  # of a reply; more is a loop


class Explanation(NamedTuple):
    summary: str  # the scores, and where the rest was lost
    remarks: list[str]
    items: dict[str, list[ListedItem]]  # by the groups of `sample.js`
    diff: str
    turns: list[LoggedTurn]


def explain(draw: Draw, lookup: SourceLookup | None) -> Explanation:
    turns = read_turns(draw.record)
    items: dict[str, list[ListedItem]] = {}
    diffs = []
    for mark, item in zip(draw.grade.marks if draw.grade else [], items_of(draw, lookup), strict=True):
        items.setdefault(group_of(mark), []).append(item)
        if mark.verdict == "matched" and mark.credit < 1:
            diffs.append(_diff(mark, item.label))
    return Explanation(_summary(draw), _remarks(draw, turns), items, "\n".join(diffs), turns)


def _summary(draw: Draw) -> str:
    if probes := draw.record.probes:
        return f"Greedy decoding gives {sum(probe['is_greedy'] for probe in probes)} of the {len(probes)} targets."
    if not draw.grade:
        return ""
    scores = draw.grade.scores
    text = f"Recall {number(scores['recall'])}, precision {number(scores['precision'])}."
    losses = [
        f"{number(draw.values[loss_key(cause)])} {CAUSE_TITLES[cause]}"
        for cause in CAUSES
        if draw.values[loss_key(cause)] >= 0.0005
    ]
    return f"{text} Points lost: {', '.join(losses)}." if losses else text


def _remarks(draw: Draw, turns: list[LoggedTurn]) -> list[str]:
    record, remarks = draw.record, []
    if record.status == "unparsed" and not (draw.grade and draw.grade.readable):
        remarks.append(f"Unparsed: {_why_unparsed(draw, turns)}")
    if "unclassified" in draw.causes:
        remarks.append("Unclassified: this log does not tell whether a wrong item is real or invented.")
    if record.cut_off:
        remarks.append(f"A reply was cut off by its budget of {record.max_gen_toks} tokens.")
    if record.past_trained_window:
        remarks.append("The prompt is longer than the window that the model was trained on.")
    if record.evidence_recall is not None and record.evidence_recall < 1:
        remarks.append(f"The excerpts that were retrieved held {record.evidence_recall:.0%} of the evidence.")
    if record.detail:
        remarks.append(record.detail)
    if draw.grade and number(draw.grade.scores["score"]) != number(draw.values["score"]):
        remarks.append(
            f"Scorer version {record.scorer_version} gave this score. The marks below are the present scorer's, "
            f"which gives {number(draw.grade.scores['score'])}; `longcode rescore` applies it."
        )
    return remarks


def _why_unparsed(draw: Draw, turns: list[LoggedTurn]) -> str:
    record = draw.record
    kind = KINDS[record.kind]
    if count([replace(record, other_draws=[])]).reasoning_only:
        return "the reply holds only reasoning, and ends before any answer."
    if turns and not record.reply.strip() and turns[-1].exchanges:
        return "the episode ended before the model gave an answer."
    if not record.reply.strip():
        return "the reply is empty."
    reply = f"the episode's last reply, in turn {len(turns)}," if turns else "the reply"
    if kind.answer == "names":
        return f"{reply} holds {_ASKED_FOR[kind.answer]}, {kind.format_reply(['a', 'b'])}."
    return f"{reply} holds {_ASKED_FOR[kind.answer]}."


def _diff(mark: Mark, label: str) -> str:
    """Return a unified diff from the gold to the reply, of the texts as the scorer normalised them."""
    predicted = mark.predicted.split("\n")
    changes = difflib.unified_diff(mark.gold.split("\n"), predicted[:_MAX_DIFF_LINES], n=_DIFF_CONTEXT, lineterm="")
    lines = ["@ …" if line.startswith("@@") else line for line in list(changes)[3:]]  # less the headers
    if len(predicted) > _MAX_DIFF_LINES:
        lines.append(f"@ … and {len(predicted) - _MAX_DIFF_LINES} more lines of the reply")
    return "\n".join([f"@ {label}", *lines])
