"""Finds where a reply's answer stands: in answer tags, and not in a copy of the form that the prompt shows."""

from __future__ import annotations

import itertools
import re
from typing import NamedTuple

from lm_eval_longcode.scoring.attempts import MAX_ATTEMPTS
from lm_eval_longcode.scoring.echoes import without_echoes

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
