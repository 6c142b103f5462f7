"""Cuts a list of functions into its items. A file that stands alone is the heading of the names after it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lm_eval_longcode.scoring.mentions import Mention
from lm_eval_longcode.scoring.name_grammar import BRACKETED_FOLDER, read_mention
from lm_eval_longcode.scoring.replies import FENCE

# A model writes one of these for an empty list, but a function may have such a name too.
WORDS_FOR_NOTHING = frozenset({"none", "nothing", "null", "etc"})
_MOST_ITEMS = 20_000  # more are a loop, which scores next to nothing with or without the rest


def _angle_brackets(depth: int) -> str:
    inner = f"|{_angle_brackets(depth - 1)}" if depth else ""
    return rf'<(?!/)(?:->|-(?!>)|[^-<>"\n]{inner}){{1,80}}>'


# A comma or a bracket inside type arguments or a folder's name belongs to the name, so these are passed over.
_ANGLES = _angle_brackets(3)
INSIDE_A_NAME = rf"(?<=[\w:]){_ANGLES}|{_ANGLES}(?=::|\.\w)|{BRACKETED_FOLDER}"
_SEPARATOR = re.compile(rf"(?=[<\[(,;\n ])(?:{INSIDE_A_NAME}|\([^()\n]*\)|(?P<separator>[,;\n]| and ))")

_NUMBERING = re.compile(r"\A\d{1,4}[.)] +")
_COMMENT = re.compile(r"(?:^|(?<=[\s,]))(?:#|//)[ \t].*", re.MULTILINE)


def plain_list(body: str, strict: bool = False) -> list[Mention]:
    """Return the functions of a list that commas or line ends part. If `strict`, a list with any prose gives none."""
    return functions_of(read_items(body, strict))


def read_items(body: str, strict: bool = False) -> list[Mention]:
    """As `plain_list`, but a file with no name after it is kept, to head what follows the list."""
    pieces = [piece.strip() for piece in itertools.islice(_pieces(body), _MOST_ITEMS)]
    pieces = [piece for piece in pieces if piece.lower() not in ("", "...", "…", "etc.", "n/a")]
    if len(pieces) == 1 and pieces[0].lower().rstrip(".") in WORDS_FOR_NOTHING:
        return []
    mentions = []
    for piece in pieces:
        if piece.isidentifier():
            mentions.append(Mention("", (piece,)))
        elif mention := read_mention(_NUMBERING.sub("", piece), strict):
            mentions += [*file_heading(piece.partition(": ")[0]), mention]
        elif strict:
            return []
    return under_headings(mentions) or mentions


def _pieces(body: str) -> Iterator[str]:
    body = _COMMENT.sub("", FENCE.sub("", body))
    start = 0
    for found in _SEPARATOR.finditer(body):
        if found["separator"]:
            yield body[start : found.start()]
            start = found.end()
    yield body[start:]


def file_heading(text: str) -> list[Mention]:
    """Return the file if the text is one and nothing else, in a list that is otherwise empty."""
    mention = read_mention(text.lstrip("# ")) if "." in text else None
    return [mention] if mention and not mention.parts else []


def under_headings(mentions: Sequence[Mention]) -> list[Mention]:
    """Return the functions. One without a file gets that of the last heading before it."""
    functions = []
    path = ""
    for mention in mentions:
        if not mention.parts:
            path = mention.path
        elif path and not mention.path:
            functions.append(replace(mention, path=path))
        else:
            functions.append(mention)
    return functions


def functions_of(mentions: Sequence[Mention]) -> list[Mention]:
    return [mention for mention in mentions if mention.parts]
