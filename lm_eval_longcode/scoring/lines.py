"""Reads CU_DFA's answer: lines of code."""

from __future__ import annotations

import functools
import re

from lm_eval_longcode.scoring.functions import MARKER, scan
from lm_eval_longcode.scoring.replies import FENCE

_HEADING = re.compile(r"[ \t*]*#+[ *]*(?:the )?(extracted code line|line number)", re.IGNORECASE)
_PREFIX = re.compile(r"(?:[-*+•] +|(?:line )?\d+ ?[.:)|] +)+", re.IGNORECASE)
_BINDS = re.compile(
    r"[\w.,*()\[\] ]{1,200}(?::[^=]{1,200})?[-+*/|&^%@<>]{0,2}=(?!=)|(?:async )?(?:for|with|except) |.*:="
)


@functools.lru_cache(maxsize=4096)
def normal_line(line: str) -> str:
    return " ".join(scan(line)[0].split())


def code_lines(text: str) -> list[str] | None:
    """None if the reply holds no line of code. A statement over several lines counts as its first."""
    lines = text.split("\n")
    marked = any(heading[1].lower() != "line number" for line in lines if (heading := _HEADING.match(line)))
    has_fence = FENCE.search(text) is not None
    found: list[str] = []
    wanted, first, in_fence, depth = not marked, False, False, 0
    for line in filter(str.strip, lines):
        if heading := _HEADING.match(line):
            wanted = first = heading[1].lower() != "line number"
            depth = 0
        elif FENCE.match(line):
            in_fence, depth = not in_fence, 0
        elif wanted and not MARKER.match(line) and (marked or in_fence or not has_fence):
            code = _undecorated(line)
            if depth <= 0 and code and (first or in_fence or _BINDS.match(code)):
                found.append(code)
                depth, first = scan(code)[2], False
            elif depth > 0:
                depth += scan(code)[2]
    return found or None


@functools.lru_cache(maxsize=4096)
def _undecorated(line: str) -> str:
    line = line.strip()
    prefix = _PREFIX.match(line)
    line = line[prefix.end() if prefix else 0 :]
    quoted = re.match(r"`([^`]+)`", line)
    return normal_line(quoted[1] if quoted else line)
