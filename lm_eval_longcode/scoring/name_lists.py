"""Finds a list of functions in a text: as JSON, in brackets, as bullets, or one to a line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from lm_eval_longcode.scoring.echoes import is_echo
from lm_eval_longcode.scoring.mentions import Mention
from lm_eval_longcode.scoring.name_grammar import read_mention
from lm_eval_longcode.scoring.name_items import (
    INSIDE_A_NAME,
    file_heading,
    functions_of,
    plain_list,
    read_items,
    under_headings,
)
from lm_eval_longcode.scoring.name_json import json_list
from lm_eval_longcode.scoring.prose import announces_aside, announces_later_hop, announces_new_answer, states_intent
from lm_eval_longcode.scoring.replies import FENCE, without_fences

MOST_LISTS = 20  # the last ones are read
_MOST_LINES = 5000  # of a loosely written list; no reply budget holds more

_BRACKET = re.compile(rf"(?=[<\[\](])(?:{INSIDE_A_NAME}|(?P<bracket>[\[\]]))")
_UNFINISHED_ITEM = re.compile(r""",\s{0,20}["'`][^"'`,\n]{0,300}\Z""")
_BULLET = re.compile(r"[ \t]*(?:[-*+•]|\d+[.)])[ \t]+(.+)")
_DEF = re.compile(r"^(?:async )?def (\w+)", re.MULTILINE)


class _Bracketed(NamedTuple):
    body: str
    start: int
    end: int
    is_closed: bool


def explicit_list(text: str, is_tagged: bool = False) -> list[Mention] | None:
    """Return the functions of a text that is JSON, or else of its last list in brackets. None if it has neither.

    Lists that stand side by side, such as one for each hop, are joined: in answer tags, or where a label says so.
    """
    text = without_fences(text)
    from_json = json_list(text)
    if from_json is not None:
        return from_json
    mentions: list[Mention] = []
    previous_end = 0
    for bracketed in list(_bracketed(text))[-MOST_LISTS:]:
        listed = _bracketed_list(bracketed)
        if not listed:
            continue
        between = text[previous_end : bracketed.start]
        previous_end = bracketed.end
        if mentions and announces_aside(between):
            continue
        heading = file_heading(between.rstrip().rpartition("\n")[2].lstrip("{,-* "))
        is_next_part = is_tagged or bool(heading) or announces_later_hop(between)
        if not is_next_part or announces_new_answer(between):
            mentions = []
        mentions += under_headings([*heading, *listed])
    return mentions or None


def loose_list(text: str, is_tagged: bool = False) -> list[Mention] | None:
    """Return the functions of a list in any form. None if the text holds no list."""
    explicit = explicit_list(text, is_tagged)
    if explicit is not None:
        return explicit
    plain = without_fences(text)
    if not is_tagged and states_intent(plain):
        return None
    mentions = _bullet_list(plain) or [Mention("", (name,)) for name in _DEF.findall(plain)] or _line_list(text)
    if mentions:
        return mentions
    return [] if any(not bracketed.body.strip() for bracketed in _bracketed(plain)) else None


def _bracketed(text: str) -> Iterator[_Bracketed]:
    """Yield the innermost lists. An index such as `items[0]` is none, and neither is a Markdown link."""
    start = None
    for found in _BRACKET.finditer(text):
        position = found.start()
        if found["bracket"] == "[":
            is_index = re.match(r"[\w\])]", text[position - 1 : position])
            start = None if is_index else position
        elif found["bracket"] == "]":
            if start is not None and not text.startswith("(", found.end()):
                yield _Bracketed(text[start + 1 : position], start, found.end(), is_closed=True)
            start = None
    if start is not None:
        yield _Bracketed(text[start + 1 :], start, len(text), is_closed=False)


def _bracketed_list(bracketed: _Bracketed) -> list[Mention] | None:
    body = bracketed.body
    if is_echo(body):
        return None
    listed = json_list(f"[{body}]") if "{" in body else plain_list(body, strict=True)
    if not listed and not bracketed.is_closed:  # The budget may have cut a path in two.
        return plain_list(_UNFINISHED_ITEM.sub("", body), strict=True)
    return listed


def _bullet_list(text: str) -> list[Mention]:
    mentions = []
    for line in [line for line in text.split("\n") if line][:_MOST_LINES]:
        bullet = _BULLET.match(line)
        mentions += _bullet_items(bullet[1]) if bullet else file_heading(line)
    return under_headings(mentions)


def _bullet_items(text: str) -> list[Mention]:
    """A bullet holds names alone, one name and a remark, or a label and names."""
    head, *rest = re.split(r":\s|\s[-–—]\s", text, maxsplit=1)
    names = read_items(head, strict=True) or read_items(head)[:1]
    if not functions_of(names) and (labelled := plain_list("".join(rest), strict=True)):
        return under_headings([*names, *labelled])
    whole = read_mention(text)
    return [whole] if len(names) == 1 and whole else names


def _line_list(text: str) -> list[Mention]:
    """Read the last code block, or else the whole text, line by line. What follows a label may be the list."""
    blocks = FENCE.split(text)[2::4]
    lines = (blocks[-1] if blocks else FENCE.sub("", text)).strip().split("\n")[-_MOST_LINES:]
    mentions = []
    for line in lines:
        label, _, rest = line.rpartition(": ")
        if line.rstrip().endswith(":"):
            mentions += file_heading(line)
        elif not is_echo(line.rpartition("=")[2]):
            mentions += read_items(line if file_heading(label) or file_heading(rest) else rest, strict=True)
    if functions_of(mentions):
        return under_headings(mentions)
    quoted = (read_mention(piece, strict=True) for piece in re.findall(r"`([^`]{1,200})`", lines[-1]))
    return [mention for mention in quoted if mention and mention.parts]
