"""What a reader of one run's score must be warned of. Each warning is a sentence that does not name the run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.kinds import KINDS
from lm_eval_longcode.run.counts import is_repeated_output, was_cut_off
from lm_eval_longcode.run.means import question_of
from lm_eval_longcode.run.phrases import counted, length_span, listed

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
