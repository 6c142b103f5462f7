"""Splits what a reply lost into its causes."""

import functools
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.results.diagnosis import symptoms_of
from lm_eval_longcode.scoring.grades import Gold, Grade, Mark, f1_scores
from lm_eval_longcode.scoring.name_grammar import read_mention
from lm_eval_longcode.scoring.names import grade_qualified_names, mark_mentions
from lm_eval_longcode.suites import KINDS, Kind
from lm_eval_longcode.suites.judging import scored_reply

# Each cause with its title. `unclassified` is an item that is wrong, in a log that does not tell whether it is real.
CAUSES = {
    "not_found": "not found",
    "miscopied": "found but miscopied",
    "wrong_but_real": "wrong but real",
    "invented": "invented",
    "unclassified": "unclassified",
    "format": "format",
    "budget": "reply budget",
    "repeated": "repeated output",
}
_MAX_TYPOS = 2  # edits in a miscopied name, and at most one for every five of its characters
_MIN_SIMILARITY = 85  # of a miscopied line, or of a function that came back under another name
_MAX_COMPARED = 2000  # characters of a function
_MAX_PAIRS = 20_000  # of extra and missed items that are compared; more come only from a runaway reply


Losses = dict[str, float]  # by cause


def logged_grade(record: Record, score: float) -> Grade:
    """Return the marks behind a logged score, without the costly steps whose results the log holds.

    Those are reading a long list of names, and CodeBLEU. The score tells the credit of the imperfect copies
    together, so each gets their mean.
    """
    kind = KINDS[record.kind]
    gold = Gold(tuple(record.gold), tuple(record.neutral), anchor_name=record.anchor_name, likeness=_likeness)
    if kind.grader is grade_qualified_names:
        marks = mark_mentions(filter(None, map(_mention, record.parsed)), gold)
    else:
        marks = _grade(kind, scored_reply(record) if record.status == "ok" else "", gold).marks
    copies = [mark for mark in marks if mark.verdict == "matched" and mark.credit < 1]
    if kind.answer == "functions" and copies:
        matched, size = _sizes(marks)
        credit = min(1, max(0, round(1 - (matched - score * size / 2) / len(copies), 12)))
        marks = [mark._replace(credit=credit) if mark in copies else mark for mark in marks]
    return Grade(record.parsed, f1_scores(marks), record.status == "ok", marks)


# Runs often give a sample the same reply, or the same names.
_grade, _mention = functools.lru_cache(256)(Kind.grade), functools.lru_cache(4096)(read_mention)


def _likeness(text: str, gold: str) -> float:
    return 1.0 if text == gold else fuzz.ratio(text[:_MAX_COMPARED], gold[:_MAX_COMPARED]) / 101


def _sizes(marks: Sequence[Mark]) -> tuple[int, int]:
    """Return the number of matched items, and that of the predicted and the gold ones together."""
    verdicts = Counter(mark.verdict for mark in marks)
    return verdicts["matched"], 2 * verdicts["matched"] + verdicts["missed"] + verdicts["extra"]


def attribute_loss(record: Record, grade: Grade | None, score: float) -> tuple[Losses, list[str | None]]:
    """Split 1 - `score` among the causes, and say for each mark why it lost. A shared file has no reply to grade."""
    if "repeated" in symptoms_of(record):
        cause = "repeated"
    # An agent may be cut off in an early turn, and still answer in full.
    elif record.finish_reason == "length" or (record.cut_off and record.turns is None):
        cause = "budget"  # An unfinished reply does not show what the finished one would have got wrong.
    elif grade is None:
        cause = "format" if record.status == "unparsed" else "unclassified"
    elif not grade.readable:
        cause = "format"
    else:
        causes = _causes(record, grade.marks)
        return _fit_to_score(_losses(grade, causes), score), causes
    return {cause: 1 - score}, [None] * len(grade.marks if grade else ())


def _losses(grade: Grade, causes: Sequence[str | None]) -> Losses:
    """Return the share of the score that each cause took.

    With P predicted and G gold items, 1 - F1 is (missed + extra + 2 * credit that matched items lost) / (P + G).
    An extra item that stands in for a missed one takes its share too, so `not_found` is what nothing was given for.
    """
    _, size = _sizes(grade.marks)
    shares = dict.fromkeys(CAUSES, 0.0)
    wrong = []
    for mark, cause in zip(grade.marks, causes, strict=True):
        if cause is None:
            continue
        shares[cause] += 2 * (1 - mark.credit) if mark.verdict == "matched" else 1
        if mark.verdict == "extra" and cause != "miscopied":
            wrong.append(cause)
    replaced = min(shares["not_found"], len(wrong))
    shares["not_found"] -= replaced
    for cause in wrong:
        shares[cause] += replaced / len(wrong)
    return {cause: share / size for cause, share in shares.items() if share}


def _fit_to_score(losses: Losses, score: float) -> Losses:
    """Make the losses add up to 1 - `score`, which an older scorer may have given.

    What only the older scorer took was lost in reading the reply, so it counts as `format`.
    """
    wanted = 1 - score
    total = sum(losses.values())
    if wanted > total + 1e-9:
        return {**losses, "format": losses.get("format", 0.0) + wanted - total}
    return {cause: loss * wanted / total for cause, loss in losses.items() if loss}


def names_only_f1(grade: Grade) -> float:
    """Return the F1 that a reply would have if each function that it named rightly were copied perfectly."""
    matched, size = _sizes(grade.marks)
    return 2 * matched / size


def _causes(record: Record, marks: Sequence[Mark]) -> list[str | None]:
    form = KINDS[record.kind].answer
    real = None if record.real_items is None else set(record.real_items)
    gold = {mark.item for mark in marks if mark.verdict in ("matched", "missed")}
    causes: list[str | None] = []
    for mark in marks:
        if mark.verdict == "missed":
            causes.append("not_found")
        elif mark.verdict == "extra":
            causes.append("wrong_but_real" if mark.item in gold else _wrong_item(mark, real))
        elif mark.verdict == "matched" and mark.credit < 1:
            causes.append(_page_cause(mark, real) if form == "page" else "miscopied")
        else:
            causes.append(None)
    missed = [position for position, mark in enumerate(marks) if mark.verdict == "missed"]
    extra = [position for position, mark in enumerate(marks) if mark.verdict == "extra"]
    for position in extra[: _MAX_PAIRS // max(1, len(missed))]:
        for other in missed:
            is_near_copy = causes[position] == "invented" and _is_near_copy(marks[position], marks[other], form)
            if is_near_copy or _is_same_item(marks[position], marks[other]):
                causes[position] = causes[other] = "miscopied"
                missed.remove(other)
                break
    return causes


def _wrong_item(mark: Mark, real: set[str] | None) -> str:
    if real is None:
        return "unclassified"
    return "wrong_but_real" if mark.item in real else "invented"


def _is_same_item(extra: Mark, missed: Mark) -> bool:
    """Whether the reply has the item, but out of order, or without the file or class that its name needs."""
    return extra.item == missed.item or missed.item.endswith((f"::{extra.item}", f".{extra.item}"))


def _is_near_copy(extra: Mark, missed: Mark, form: str) -> bool:
    if form == "names":
        most = min(_MAX_TYPOS, len(missed.item) // 5)
        return OSA.distance(extra.item, missed.item, score_cutoff=most) <= most
    given, wanted = extra.predicted or extra.item, missed.gold or missed.item
    return fuzz.ratio(given[:_MAX_COMPARED], wanted[:_MAX_COMPARED], score_cutoff=_MIN_SIMILARITY) > 0


def _page_cause(mark: Mark, real: set[str] | None) -> str:
    """Any page earns some BLEU, so the words tell whether it is the right one."""
    given, wanted = (set(pairwise(text.split())) for text in (mark.predicted, mark.gold))
    overlap = len(given & wanted) / max(1, min(len(given), len(wanted)))
    cause = _wrong_item(mark, real)
    # Entries of one project share much wording, so another real entry can overlap the right one widely.
    needed = 0.95 if cause == "wrong_but_real" else 0.5
    return "miscopied" if overlap >= needed else cause
