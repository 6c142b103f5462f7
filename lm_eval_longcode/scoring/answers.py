"""Finds where a reply's answer stands."""

from __future__ import annotations

import itertools
import keyword
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lm_eval_longcode.scoring.replies import FENCE

_LONGEST_PROSE = 500  # characters at each end of a text that are searched for the words below

_NEW_ANSWER = re.compile(
    r"\b(?:final|correct|right|revised|updated|better|actual) (?:answer|one|list|function|match|version|lines)"
    r"|\bcorrect(?:ion|ed)\b|\banswer(?: is| should be|\**:)|\b(?:start|try) (?:over|again)"
    r"|^[*_ ]*(?:answer[*_]*$|therefore,|in (?:summary|conclusion))|\bthe lines (?:that [^.:\n]{0,80})?are:",
    re.IGNORECASE | re.MULTILINE,
)
# Where several functions are asked for, the same words may introduce each of them.
_ONE_ANSWER = re.compile(r"\bthe (?:\w+ )?(?:function|method|match)(?: that [^.:\n]{0,80})? is\b[^.\n]{0,60}:", re.I)
_RUNNER_UP = re.compile(r"\b(?:similar|close)\b.{0,80}\bbut\b", re.IGNORECASE)
_SECOND_THOUGHT = re.compile(
    r"(?:^|[.!?] )[*_ ]*(?:but |oh,? )?(?:wait|actually|hmm+|oops|sorry|no[,.]|my (?:mistake|apolog)|i apolog|"
    r"on (?:second|reflection|closer)|let me (?:re|fix|correct))|\bthat(?:'s| is| was) (?:wrong|incorrect|not right)",
    re.IGNORECASE | re.MULTILINE,
)
_ADDITION = re.compile(r"\b(?:also|too|missed|forgot|one more|another|in addition)\b", re.IGNORECASE)
_ASIDE = re.compile(
    r"\bfor (?:reference|comparison|context|completeness)|\b(?:left|leave|ruled) out|\b(?:exclud|reject|omitt)ed|"
    r"(?:\bnot|n't) (?:called|included|the answer|a match|match)",
    re.IGNORECASE,
)
_LATER_HOP = re.compile(r"(?:\bindirect|\bhop[ _]?[23]|\b2.hop|\bsecond.hop|\btransitive)[^\n]{0,30}\s*\Z", re.I)
_ALL_HOPS = re.compile(r"\b(?:all|both|together)\b", re.IGNORECASE)
_INTENT = re.compile(r"\b(?:let me|let's|I(?:'ll| will| need to| should| still| cannot| can't| could not))\b", re.I)

_STRING = re.compile(r""""[^"]*"|(?<![a-zA-Z]{2})'[^']*'""")
_WORD_PAIR = re.compile(r"\b(?=([A-Za-z][\w']*) ([A-Za-z]\w*))")
_CODE_WORDS = frozenset([*keyword.kwlist, "match", "case", "type"])
_SENTENCE_OR_LABEL = re.compile(r"[A-Za-z][.!?][*_]*$|^[*_]*[A-Z][a-z]+[,:][*_]*$")


def is_prose(line: str) -> bool:
    """Return whether a line reads as a sentence or a label, which no line of Python does."""
    code = _STRING.sub('""', line.strip()[:_LONGEST_PROSE]).partition("#")[0].rstrip()
    if _SENTENCE_OR_LABEL.search(code):
        return True
    return any(first not in _CODE_WORDS and second not in _CODE_WORDS for first, second in _WORD_PAIR.findall(code))


def announces_new_answer(prose: str, has_one_answer: bool = False) -> bool:
    """Return whether the words between two items take back the first."""
    if len(prose) > 2 * _LONGEST_PROSE:
        prose = f"{prose[:_LONGEST_PROSE]}\n{prose[-_LONGEST_PROSE:]}"
    if _NEW_ANSWER.search(prose) or (has_one_answer and _ONE_ANSWER.search(prose)):
        return True
    return _SECOND_THOUGHT.search(prose) is not None and _ADDITION.search(prose) is None


def announces_aside(prose: str, has_one_answer: bool = False) -> bool:
    """Return whether the last sentence before an item says that it is no part of the answer."""
    sentence = re.split(r"[.!?]\s|\n", prose[-_LONGEST_PROSE:].strip())[-1]
    if ":" not in sentence or _NEW_ANSWER.search(sentence):
        return False
    return bool(_ASIDE.search(sentence) or (has_one_answer and _RUNNER_UP.search(sentence)))


def announces_later_hop(prose: str) -> bool:
    """Return whether the words between two lists make the second a part of the same answer."""
    label = prose[-80:]
    return bool(_LATER_HOP.search(label)) and not _ALL_HOPS.search(label) and not announces_new_answer(prose)


def states_intent(text: str) -> bool:
    """Return whether a reply ends by saying what the model will do next. "Let me know if" is only politeness."""
    return bool(_INTENT.search(text.rpartition("\n")[2])) and "know if" not in text[-200:]


_PLACEHOLDER = r"<(?:source|line|number|text)>"
# A model may also use a placeholder as a tag around its answer. In a copy of the form, one of these follows it.
_AFTER_PLACEHOLDER = r"\n?\Z|\n\n|\n\(and so on|\n#{4}|\n```(?:\Z|\n\n)"
_ECHO = re.compile(rf"^[ \t]{{0,9}}#[^\n]{{0,60}}\n{_PLACEHOLDER}[ \t]*(?={_AFTER_PLACEHOLDER})", re.MULTILINE)
# The pieces of the forms in which a reply may end without having said anything.
_FORM_LINES = (
    "###### The extracted code line ######\n<line>",
    "(and so on)",
    "# The sequence number\n<number>",
    "# The complete documentation\n<text>",
    "Function_names = [",
    "<answer>",
)
_CUT_OFF_LINES = tuple(f"\n{piece[:length]}" for piece in _FORM_LINES for length in range(len(piece), 0, -1))

_WORD = re.compile(r"[^\s,\[\]\"'`\\]+")
_NAME_PLACEHOLDER = re.compile(
    r"<?(?:function_?)?name_?\d?>?|path(?:/file\.\w+)?::(?:Class\.method|Type::method|function)|\.\.\.|…"
)
_FORM_WORDS = ("name", "<name>", "path::Class.method", "path::function", "...")


def without_echoes(text: str) -> str:
    """Return the text without the markers that stand over nothing but the form's placeholder."""
    text = without_cut_off_form(text)
    return _ECHO.sub("", text) if re.search(_PLACEHOLDER, text) else text


def without_cut_off_form(text: str) -> str:
    """Return the text without a piece of the form in which it breaks off."""
    lines = f"\n{text}"
    if lines.endswith(_CUT_OFF_LINES):
        return text[: 1 - len(next(filter(lines.endswith, _CUT_OFF_LINES)))]
    before, bracket, after = text.rpartition("]")
    return before + bracket if bracket and "</answer>".startswith(after) else text


def is_echo(body: str) -> bool:
    """Return whether a list only repeats the form's placeholders. `name` alone may be a real function."""
    words = _WORD.findall(body)
    return words not in ([], ["name"]) and all(map(_NAME_PLACEHOLDER.fullmatch, words))


def with_echo_closed(text: str) -> str:
    """If the text ends inside a copy of the form, close that list, so that `is_echo` knows it."""
    before, bracket, body = text.rpartition("[")
    if not bracket or "]" in body:
        return text
    *whole, last = _WORD.findall(body) or [""]
    is_form = all(map(_NAME_PLACEHOLDER.fullmatch, whole)) and any(word.startswith(last) for word in _FORM_WORDS)
    return f"{before}[...]" if is_form and "</" not in body else text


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


_MOST_TAGS = 40  # the last ones are read
_ANSWER_TAG = re.compile(r"<(?P<slash>/?)(?:final_)?answer>|<\|(?:begin|(?P<end>end))_of_box\|>", re.IGNORECASE)
_TALK_OF_TAGS = re.compile(r"<answer>(?:`? and `?</answer>|</answer>`? tag)", re.IGNORECASE)


class TaggedText(NamedTuple):
    """What stands in `<answer>` tags, or in a model family's own box."""

    text: str
    closed: bool
    start: int  # of the opening tag
    end: int  # after the closing tag


def tagged_texts(text: str) -> list[TaggedText]:
    """Return the texts in answer tags, in order. One that is never closed runs to the next tag or to the end."""
    tags = list(_ANSWER_TAG.finditer(text))[-_MOST_TAGS:]
    found = []
    for tag, following in itertools.zip_longest(tags, tags[1:]):
        if _is_closing(tag) or _TALK_OF_TAGS.match(text, tag.start()):
            continue
        end = following.start() if following else len(text)
        body = text[tag.end() : end]
        if following and _is_closing(following):
            found.append(TaggedText(body, closed=True, start=tag.start(), end=following.end()))
        elif body.strip():
            found.append(TaggedText(body, closed=False, start=tag.start(), end=end))
    return found


def _is_closing(tag: re.Match[str]) -> bool:
    return bool(tag["slash"] or tag["end"])


def answer_texts(text: str) -> list[str]:
    """Return the texts that may hold an answer of copied code: those in tags, from the last back, then the whole.

    A reader takes the first in which it finds anything.
    """
    text = without_echoes(text)
    attempts: list[str] = []
    previous_end = 0
    for tagged in tagged_texts(text):
        if _is_copied_code(text, tagged):
            continue
        follows_previous = bool(attempts) and not text[previous_end : tagged.start].strip()
        if follows_previous:  # Each item of one answer has a tag of its own.
            attempts[-1] += f"\n{tagged.text}"
        else:
            attempts.append(tagged.text)
        previous_end = tagged.end
    if len(attempts) > MAX_ATTEMPTS:  # The model is stuck in a loop, so all that it wrote counts.
        return ["\n".join(attempts), text]
    return [*reversed(attempts), text]


def _is_copied_code(text: str, tagged: TaggedText) -> bool:
    """A tag is part of the code if it follows a quote, or other code on an indented line."""
    before = text[: tagged.start].rpartition("\n")[2]
    follows_indented_code = before[:1].isspace() and bool(before.strip())
    return follows_indented_code or before.endswith(("'", '"', "`"))
