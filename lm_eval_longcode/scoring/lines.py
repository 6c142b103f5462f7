"""Reads CU_DFA's answer: lines of code."""

import functools
import re

from lm_eval_longcode.scoring.answers import (
    MARKER,
    Copied,
    answer_texts,
    expand_json,
    final_items,
    is_prose,
    json_strings,
)
from lm_eval_longcode.scoring.functions import scan, with_fences_apart
from lm_eval_longcode.scoring.replies import FENCE

_LINE_MARKER = "###### The extracted code line ######"
_NUMBER_MARKER = "###### Line number ######"
_HEADING = re.compile(
    r"[ \t]{0,9}(?:[#*][#* ]{0,12}|(?=[\w ]{11,25}(?::|$)))(?:the )?(?:(extracted code line)|line number)s?(?: \d+)?"
    r"(?:[#*: ]*$|[ :]*[#*]+:?|:|(?= ))",
    re.IGNORECASE,
)
_PREFIX = re.compile(r"(?:[-*+•>] +|(?:line |L)?\d+(?: ?[.:)|→] +|[|→]|\s+))+", re.IGNORECASE)
_WRAPPINGS = (
    r"`([^`]+)`",
    r"<(?:line|code)>(.*?)(?:</(?:line|code)>)?$",
    r"(.*)</line>$",
    r"<(?![<=])(.*)>$",
    r"\*\*(.*)\*\*$",
    r'"([^"]*[=:][^"]*)"$',
    r"(.*\S)\s+\([Ll]ine \d+\)$",
)
_WRAPPED = re.compile("|".join(_WRAPPINGS))
_BINDS = re.compile(
    r"[\w.,*()\[\] ]{1,200}(?::[^=]{1,200})?[-+*/|&^%@<>]{0,2}=(?!=)|(?:async )?(?:for|with|except) |.*:="
)
_STATEMENT = re.compile(r"(?:return|raise|yield|assert|del|import|await)\b|(?:if|elif|while) .*:$|[\w.]+\(.*\)$")


@functools.lru_cache(maxsize=4096)
def normal_line(line: str) -> str:
    """Return a line of code without its comment, and with single spaces."""
    return " ".join(scan(line).code.split())


def code_lines(text: str) -> list[str] | None:
    """Return the final answer's lines; None if it has none. A statement over several lines counts as its first."""
    for candidate in answer_texts(text):
        code = with_fences_apart(expand_json(candidate, _write_lines)).replace("</line><line>", "</line>\n<line>")
        lines = _with_plain_markers(re.sub(r"\n\s*\n", "\n\n", code).split("\n"))
        items = _find_lines(lines)
        if items:
            return [items[index].text for index in final_items(lines, items)]
    return None


def _write_lines(value: object) -> str:
    strings = list(json_strings(value))
    if isinstance(value, dict) and not any(map(_binds, strings)):
        strings = list(value)  # from each line to its number
    if not any(map(_binds, strings)):
        return ""
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        strings = [string for string in strings if _binds(string)]  # The others are names, numbers and remarks.
    return "\n".join(f"{_LINE_MARKER}\n{string}" for string in strings)


def _binds(line: str) -> bool:
    return _BINDS.match(line.strip()) is not None and not is_prose(line)


def _with_plain_markers(lines: list[str]) -> list[str]:
    """Spell each marker as the form does, and move a line of code that stands in or beside one below it."""
    plain = []
    for row, line in enumerate(lines):
        if line == _LINE_MARKER:
            plain.append(line)
        elif heading := _HEADING.match(line):
            plain.append(_LINE_MARKER if heading[1] else _NUMBER_MARKER)
            rest = line[heading.end() :].strip("#* ")
            if _binds(_undecorated(rest)):
                plain.append(rest)
        elif (marker := MARKER.match(line)) and _binds(title := marker[0].strip("#* \t")):
            is_repeated_below = title in "".join(lines[row + 1 : row + 3])
            plain += [_LINE_MARKER] if is_repeated_below else [_LINE_MARKER, title]
        else:
            plain.append(line)
    return plain


def _find_lines(lines: list[str]) -> list[Copied]:
    """Return the lines under markers; without any, those in fences; without any, those that are statements.

    A function that is quoted beside them is no part of the answer.
    """
    is_marked = _LINE_MARKER in lines
    has_fence = any(map(FENCE.match, lines))
    items: list[Copied] = []
    quoted: list[Copied] = []
    found = items
    is_wanted = not is_marked
    follows_marker = in_fence = False
    depth = 0  # of the brackets that the last item left open
    for row, line in enumerate(lines):
        if line in (_LINE_MARKER, _NUMBER_MARKER):
            is_wanted = follows_marker = line == _LINE_MARKER
            found, depth = items, 0
        elif FENCE.match(line):
            in_fence = not in_fence
            found, depth = items, 0
        elif is_wanted and not MARKER.match(line) and (is_marked or in_fence or not has_fence):
            code = _undecorated(line)
            if depth > 0 and not (line[:1].isalpha() and is_prose(line)):
                depth += scan(code).depth_change
                found[-1] = found[-1]._replace(end=row + 1)
                continue
            if not follows_marker and (is_marked or in_fence) and line.startswith(("def ", "async def ")):
                found = quoted
            is_code = in_fence or (not is_marked and _STATEMENT.match(code))
            if code and (follows_marker or _binds(code) or (is_code and not is_prose(code))):
                found.append(Copied(code, row, row + 1))
                depth = scan(code).depth_change
                follows_marker = False
    return items or quoted


@functools.lru_cache(maxsize=4096)
def _undecorated(line: str) -> str:
    """Return a line of code without its bullet or number, and out of its backticks or tags."""
    line = _without_prefix(line)
    if wrapped := _WRAPPED.match(line):
        line = _without_prefix(wrapped[wrapped.lastindex or 0])
    return normal_line(line)


def _without_prefix(line: str) -> str:
    line = line.strip()
    prefix = _PREFIX.match(line)
    return line[prefix.end() :] if prefix else line
