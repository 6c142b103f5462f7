"""The one grammar by which a function's name is read, whatever the task and whatever list it stands in.

    mention = [file] name [remark]
    file    = a path with a known suffix, perhaps with a line number
    name    = words that are joined by `.`, `::`, `:`, `#` or `/`
    remark  = arguments, or whatever follows a bracket, a colon, a dash or a word such as `in`

The file may also begin the remark, as in `ring_up (in till.py)`. Quotes and emphasis mean nothing, and nor do
keywords such as `def`.
"""

from __future__ import annotations

import functools
import re

from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.scoring.mentions import Mention

_LONGEST_MENTION = 400  # characters
BRACKETED_FOLDER = r"""(?<=[/\\])[\[(][^\s/\\"',]{1,60}[\])](?=[/\\.]\S)"""  # as in `app/[id]/page.tsx`

_DECORATION = re.compile(r"[`*\"'“”‘’]")
_EMPHASISED_START = re.compile(r"(?:\*\*)?(?:`([^`]+)`|([^*]+)\*\*)")
_KEYWORDS = re.compile(r"(?:(?:async|def|function|fn|pub|new|export|static|const)\s+(?![-–—(])|path::(?=.*::))*")
_SEPARATOR = r"(?:(?:::?|\.)#?|#|/)"
_NAME = re.compile(rf"#?((?:[\w$]+{_SEPARATOR})*(?!\d)[\w$]+)")
_REMARK = re.compile(r"\.?\s*$|\s*[:(<@\[\]]|\s+(?:[-–—]|->|in|from|at|via|defined)(?:\s|$)")
_PLACE_WORD = r"(?:(?:defined|declared|located|function|method) )?(?:in|from|at|file|path):?\s+"
_BEFORE_FILE = re.compile(rf"(?:\(\))?[\s(\[:@–—-]*(?:{_PLACE_WORD})*")
_AFTER_FILE = r"(?::L?\d+(?:-\d+)?)?(?:\s*(?:::?|#|->|→)\s*|\s+(?:[-–—]\s+)?|\s*[)\],]|\.?$)"


def read_mention(text: str, strict: bool = False) -> Mention | None:
    """Return what one item of a list names, or None if it is prose.

    Unless `strict`, the text is known to be an item, so anything may follow a name that is emphasised.
    """
    return _read(text[:_LONGEST_MENTION], strict, tuple(LANGUAGES.names()))


def bare_name(text: str) -> str:
    """Return `name` of `Class.name`, `name()`, `file.py:name`, `Vec<T>::name` and the like. Empty if there is none."""
    mention = read_mention(text)
    return mention.parts[-1] if mention and mention.parts else ""


@functools.lru_cache(maxsize=4096)
def _read(text: str, strict: bool, languages: tuple[str, ...]) -> Mention | None:
    suffixes = tuple(suffix for name in languages for suffix in LANGUAGES[name].suffixes)
    path, text = _take_file(_undecorated(text, strict), suffixes, may_have_spaces=not strict)
    if path and not text.strip(":-–— "):
        return Mention(path, ())

    text = _undecorated(text.lstrip("-–— "), strict=True).replace(".<locals>.", ".").replace(".prototype.", ".")
    for language in languages:
        text = LANGUAGES[language].simplify_name(text)
    name = _NAME.match(text)
    if name is None or not _REMARK.match(text, name.end()):
        return None

    if not path:
        remark = text[name.end() :]
        path, _ = _take_file(_BEFORE_FILE.sub("", remark, count=1), suffixes)
    parts = tuple(part for part in re.split(_SEPARATOR, name[1]) if not part.isdecimal())
    return Mention(path, parts, scopes=name[1].partition(".")[0].count("::"))


def _undecorated(text: str, strict: bool) -> str:
    """Return the text without quotes, emphasis and leading keywords."""
    if not strict and (emphasised := _EMPHASISED_START.match(text)):
        remark = text[emphasised.end() :].lstrip("*:-–— ")
        text = f"{emphasised[1] or emphasised[2]} - {remark}"
    text = _DECORATION.sub("", text).strip().lstrip("[")
    if placeholder := re.fullmatch(r"<([^<>]*)>", text):  # as the form shows its names
        text = placeholder[1]
    return _KEYWORDS.sub("", text, count=1)


def _take_file(text: str, suffixes: tuple[str, ...], may_have_spaces: bool = False) -> tuple[str, str]:
    """Return the file that a text starts with, or else an empty string, and the rest of the text."""
    plain_file, any_file = _file_patterns(suffixes)
    file = plain_file.match(text)
    if file is None and may_have_spaces:
        file = any_file.match(text)
    if file is None:
        return "", text
    return file[1].replace("\\", "/").removeprefix("./").lstrip("/"), text[file.end() :]


@functools.cache
def _file_patterns(suffixes: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """In the form that is asked for, which the second pattern reads, a path may hold any character."""
    suffix = "|".join(map(re.escape, (".pyi", *suffixes)))
    plain_file = re.compile(rf"((?:[\w./\\@$+-]|{BRACKETED_FOLDER})+(?:{suffix})){_AFTER_FILE}")
    return plain_file, re.compile(rf"([^:/]*/[^:]*(?:{suffix}))::")
