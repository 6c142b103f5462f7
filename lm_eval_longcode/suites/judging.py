"""Judging a record, and the result keys that judged records make."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import fmean

from lm_eval_longcode.core.record import SCORED, Record, Status
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.scoring.grades import SCORER_VERSION, Gold, Grade
from lm_eval_longcode.suites import KINDS, Suite
from lm_eval_longcode.suites.codereach.suite import probe_scores
from lm_eval_longcode.suites.kind import PERCENT
from lm_eval_longcode.suites.tasks import Task

LOWER_IS_BETTER = ("unparsed", "turns", "bits_per_byte")


def scored_reply(record: Record) -> str:
    return record.reply if record.edited_reply is None else record.edited_reply


def grade_record(record: Record) -> Grade:
    """Grade a record's own reply, and none of its other draws."""
    gold = Gold(record.gold, record.neutral, record.hops, record.anchor_name)
    return KINDS[record.kind].grade(scored_reply(record), gold)


def judge(record: Record) -> Record:
    """Return the record with the reply of each draw parsed and scored. One that has no reply stays as it is."""
    draws = [replace(record, draw_scores=[], other_draws=[]), *record.other_draws] if record.other_draws else [record]
    return join_draws([_judge_draw(draw) for draw in draws])


def join_draws(draws: Sequence[Record]) -> Record:
    """Make one record of a sample's draws. A scored one comes first, and its `scores` are the means over all such."""
    if len(draws) == 1:
        return draws[0]
    scored = [draw for draw in draws if draw.scores]
    first = (scored or draws)[0]
    keys = dict.fromkeys(key for draw in scored for key in draw.scores)
    return replace(
        first,
        scores={key: fmean(draw.scores[key] for draw in scored if key in draw.scores) for key in keys},
        draw_scores=[draw.scores["score"] for draw in scored],
        other_draws=[draw for draw in draws if draw is not first],
    )


def _judge_draw(record: Record) -> Record:
    if record.status not in SCORED:
        return record
    if record.probes:
        return replace(record, scores=probe_scores(record.probes) | record.user_scores, scorer_version=SCORER_VERSION)
    grade = grade_record(record)
    status: Status = "ok" if grade.readable else "unparsed"
    scores = grade.scores | record.user_scores
    return replace(record, status=status, parsed=grade.parsed, scores=scores, scorer_version=SCORER_VERSION)


def length_key(suite: Suite, length: str) -> str:
    # The harness sorts keys as text, so the number is padded.
    return f"{suite.main_key}_{WINDOWS[length] // 1024:0{suite.length_digits}d}k"


def _language_key(suite: Suite, language: str) -> str:
    return f"{suite.main_key}_{LANGUAGES[language].result_name}"


def result_keys(task: Task, lengths: Collection[str] = (), languages: Collection[str] = ()) -> list[str]:
    """Return a task's result keys, given the lengths that were asked for and the dataset's languages; or else all."""
    suite = task.kind.suite
    keys = [suite.main_key, *(["score"] if suite.unit == PERCENT else []), *suite.other_keys]
    if suite.has_lengths:
        keys += [length_key(suite, length) for length in suite.possible_lengths if length in lengths or not lengths]
    if suite.has_language_keys:
        keys += [_language_key(suite, name) for name in LANGUAGES.names() if name in languages or not languages]
    if task.official and task.kind.hops > 1:
        keys += [f"f1_hop_{number}" for number in range(1, task.kind.hops + 1)]
    return list(dict.fromkeys([*keys, "coverage", *(["unparsed"] if suite.has_replies else [])]))


def result_values(record: Record, keys: Sequence[str]) -> dict[str, float | None]:
    """Return a judged record's part in each result key; None where it has no part."""
    draws = [record, *record.other_draws]
    scored = [draw for draw in draws if draw.status in SCORED]
    values: dict[str, float | None] = {"coverage": len(scored) / len(draws)}
    if record.status in SCORED and record.scores:  # It has none under --predict_only.
        suite, score = KINDS[record.kind].suite, record.scores["score"]
        values[suite.main_key] = score
        values["pass@0.5"] = fmean(draw_score >= 0.5 for draw_score in record.draw_scores or [score])
        values["unparsed"] = fmean(draw.status == "unparsed" for draw in scored)
        values["turns"] = fmean(draw.turns or 0 for draw in scored) if record.other_draws else record.turns
        values[_language_key(suite, record.language)] = score
        if record.length:
            values[length_key(suite, record.length)] = score
        values |= record.scores
    return {key: values.get(key) for key in keys}
