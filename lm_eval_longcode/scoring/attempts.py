"""Decides which of the functions or lines in a reply are its final answer, by the markers and words between them.

Asides are passed over. What is left is one attempt, or several if the model starts again; then the last counts.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lm_eval_longcode.scoring.prose import announces_aside, announces_new_answer, is_prose
from lm_eval_longcode.scoring.replies import FENCE

MAX_ATTEMPTS = 5  # more are a loop
_LOOP_REPEATS = 3  # one attempt that is given this often is a loop too

MARKER = re.compile(r"[ \t]*(?:\*\*)?#{4,}[^#\n]+#{4,}")
_NUMBERED_MARKER = re.compile(r"[ \t]{0,9}[#*][#* ]{0,12}(function|method|top)\\?[-_ ]?(\d{1,6})\b", re.IGNORECASE)
_HEADING = re.compile(r"#{2,4} [A-Z]")


class Copied(NamedTuple):
    """A function or a line of code that a reply holds."""

    text: str  # normalised, to compare it with other items
    start: int  # its first row
    end: int  # the row after it


class _Candidate(NamedTuple):
    """An item, and what stands between it and the one before."""

    position: int  # among the reply's items
    text: str
    prose: str
    is_marked: bool  # whether it stands under a marker, such as `###### function_1 ######`
    number: tuple[str, int] | None  # of a marker that has one, as in ("function", 1)


def final_items(lines: Sequence[str], items: Sequence[Copied], has_one_answer: bool = False) -> list[int]:
    """Return the positions of the items that are the final answer. A form that asks for one has no markers."""
    candidates = []
    previous_end = 0
    for position, item in enumerate(items):
        candidates.append(_candidate(position, item, lines[previous_end : item.start], has_one_answer))
        previous_end = item.end
    answered = _without_asides(candidates, has_one_answer) or candidates
    attempts = _split_attempts(answered, has_one_answer)
    final = _final_attempt(attempts) if len(attempts) > 1 else answered
    return [candidate.position for candidate in final]


def is_loop(attempts: Sequence[str]) -> bool:
    """Return whether a model that starts again is stuck. All that it wrote then counts, and each repeat costs."""
    return len(attempts) > MAX_ATTEMPTS or max(Counter(attempts).values()) >= _LOOP_REPEATS


def _candidate(position: int, item: Copied, lines_before: Sequence[str], has_one_answer: bool) -> _Candidate:
    prose = []
    is_marked = False
    number = None
    for line in lines_before:
        if not line.strip() or FENCE.match(line):
            continue
        numbered = _NUMBERED_MARKER.match(line)
        if not has_one_answer and (numbered or MARKER.match(line)):
            is_marked = True
            number = (numbered[1].lower(), int(numbered[2])) if numbered else None
        elif line.startswith("#"):  # a comment, or a heading
            if _HEADING.match(line) or announces_new_answer(line.lstrip("# ")):
                prose.append(line.lstrip("# "))
        elif not line.startswith(("    ", "\t")) and is_prose(line):
            prose.append(line.strip())
    return _Candidate(position, item.text, "\n".join(prose), is_marked, number)


def _without_asides(candidates: Sequence[_Candidate], has_one_answer: bool) -> list[_Candidate]:
    """If the reply has markers, only what follows one counts, up to the next prose. If not, the prose tells."""
    has_markers = any(candidate.is_marked for candidate in candidates)
    answered = []
    is_answer = not has_markers
    for candidate in candidates:
        if candidate.is_marked:
            is_answer = True
        elif candidate.prose:
            is_answer = not has_markers and not announces_aside(candidate.prose, has_one_answer)
        if is_answer:
            answered.append(candidate)
    return answered


def _split_attempts(candidates: Sequence[_Candidate], has_one_answer: bool) -> list[list[_Candidate]]:
    attempts: list[list[_Candidate]] = []
    numbers: set[tuple[str, int]] = set()  # of the current attempt
    for candidate in candidates:
        if not attempts or _starts_again(candidate, attempts[-1], numbers, has_one_answer):
            attempts.append([])
            numbers.clear()
        attempts[-1].append(candidate)
        if candidate.number:
            numbers.add(candidate.number)
    return attempts


def _starts_again(
    candidate: _Candidate, attempt: Sequence[_Candidate], numbers: set[tuple[str, int]], has_one_answer: bool
) -> bool:
    if candidate.number:
        if candidate.number[1] != 1:
            return False
        # A model that numbers every item 1, with no word between them, is still giving one answer.
        counts_anew = candidate.number in numbers and (len(numbers) > 1 or bool(candidate.prose))
        return counts_anew or announces_new_answer(candidate.prose)
    follows_directly = not candidate.prose and candidate.position == attempt[-1].position + 1
    if follows_directly:
        return False
    return candidate.text == attempt[0].text or announces_new_answer(candidate.prose, has_one_answer)


def _final_attempt(attempts: Sequence[list[_Candidate]]) -> list[_Candidate]:
    """Return the last attempt; the one before it if the last is a repeat that was cut off; or all, if they loop."""
    texts = ["\n".join(candidate.text for candidate in attempt) for attempt in attempts]
    previous, last = attempts[-2:]
    is_repeat = texts[-2].startswith(texts[-1])
    if is_loop(texts) or (is_repeat and not last[0].prose):
        return [candidate for attempt in attempts for candidate in attempt]
    was_cut_off = is_repeat and last[-1].text not in [candidate.text for candidate in previous]
    return previous if was_cut_off else last
