"""What befell a run's samples, and what its reader must be warned of."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.results.means import question_of, sorted_lengths
from lm_eval_longcode.results.migration import says_that_window_filled
from lm_eval_longcode.scoring.replies import MAX_REPLY_CHARACTERS, holds_no_answer, is_repeated
from lm_eval_longcode.suites import KINDS, Suite, kinds_of


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)


def listed(items: Sequence[str]) -> str:
    """Join items as in a sentence."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def length_span(lengths: Iterable[str | None]) -> str:
    """Return `8k to 128k`, or a list where there are two lengths or a gap. Empty if there is none."""
    names, every = sorted_lengths(lengths), list(WINDOWS)
    if len(names) > 2 and names == every[every.index(names[0]) : every.index(names[-1]) + 1]:
        return f"{names[0]} to {names[-1]}"
    return listed(names) if names else ""


def tasks_and_lengths(suite: Suite, kinds: Sequence[str], lengths: Sequence[str]) -> str:
    """Return what follows a count of samples, such as ` of callers at 8k to 32k`. All of a suite's tasks go unnamed."""
    text = f" of {listed([KINDS[kind].title for kind in kinds])}" if 0 < len(kinds) < len(kinds_of(suite)) else ""
    return f"{text} at {length_span(lengths)}" if lengths else text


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


FEW = 10  # questions of a task, or contexts of a length
_MANY_CUT_OFF = 0.01  # of the replies


def reply_cautions(draws: Sequence[Record]) -> Iterator[str]:
    """Warn of the replies whose score may say more about the budget, the server or the window than about the model."""
    scored = [draw for draw in draws if draw.status in SCORED]

    def share(some: Sequence[Record]) -> str:
        return f"{len(some)} of {len(scored)} samples ({len(some) / len(scored):.0%})"

    def where(some: Sequence[Record]) -> str:
        return f", at {length_span(draw.length for draw in some)}" if some[0].length else ""

    cut_off = [draw for draw in scored if was_cut_off(draw)]
    if cut_off and len(cut_off) >= _MANY_CUT_OFF * len(scored):
        yield f"The reply budget cut off {share(cut_off)}, which were scored as they stood."
    if repeated := [draw for draw in scored if is_repeated_output(draw)]:
        yield (
            f"In {share(repeated)}{where(repeated)}, the reply was repeated output, which points to a fault of the "
            "server or to an overrun window."
        )
    if past := [draw for draw in scored if draw.past_trained_window]:
        yield f"In {share(past)}{where(past)}, the text was longer than the window that the model was trained for."


def question_cautions(scored: Sequence[Record]) -> Iterator[str]:
    """Warn of the tasks that rest on few questions, however many lengths ask each."""
    questions = Counter(kind for kind, _ in dict.fromkeys(map(question_of, scored)))
    few = [kind for kind in KINDS.names() if 0 < questions[kind] < FEW]
    if few and len(few) == len(questions):
        each = " a task" if len(few) > 1 else ""
        at_most = "only" if len(set(questions.values())) == 1 else "at most"
        yield f"The score rests on {at_most} {counted(max(questions.values()), 'question')}{each}."
    elif few:
        tasks = listed([f"{KINDS[kind].title} has only {counted(questions[kind], 'question')}" for kind in few])
        yield f"Each task weighs 1/{len(questions)} of the average, though {tasks}."


def context_cautions(scored: Sequence[Record]) -> Iterator[str]:
    """Warn of the lengths whose many questions share a few contexts, so that one odd context moves the score."""
    samples = Counter(record.length for record in scored)
    contexts = defaultdict(set)
    for record in scored:
        contexts[record.length].add(record.context_id)
    few = {length: len(ids) for length, ids in contexts.items() if length and len(ids) < FEW <= samples[length]}
    if few:
        at_most = "only" if len(set(few.values())) == 1 else "at most"
        each = " a length" if len(few) > 1 else ""
        yield f"At {length_span(few)}, the questions share {at_most} {counted(max(few.values()), 'context')}{each}."
