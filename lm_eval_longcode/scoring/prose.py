"""Tells prose from code, and reads what the words between a reply's items say about them."""

from __future__ import annotations

import keyword
import re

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
