"""The three read-only tools. They see a table of files in memory, so no path can leave the tree."""

from __future__ import annotations

import math
import posixpath
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import regex

from lm_eval_longcode.prompts.graphcode import TOOLS

MAX_RESULT = 8000  # characters
MAX_ARGUMENT = 500
MAX_LINE = 400
SEARCH_SECONDS = 1.0
_MAX_REPEATS = 10_000  # the product of a pattern's {n} counts; the engine unrolls them when it compiles
_STRING, _LINE = {"type": "string"}, {"type": "integer"}
PARAMETERS: dict[str, dict[str, dict[str, str]]] = {
    "list_directory": {"path": _STRING},
    "read_file": {"path": _STRING, "start_line": _LINE, "end_line": _LINE},
    "search_in_file": {"path": _STRING, "pattern": _STRING},
}


class ToolError(Exception):
    """For the model to read."""


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Any
    id: str = ""
    fault: str = ""  # why it could not be read


class Toolbox:
    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files
        self.opened: dict[str, None] = {}

    def run(self, call: Call) -> str:
        try:
            arguments = _checked(call)
            return str(getattr(self, call.name)(**arguments))
        except ToolError as error:
            return f"Error: {error}"

    def list_directory(self, path: str) -> str:
        folder = _inside(path)
        if folder in self._files:
            raise ToolError(f"{folder} is a file. Use read_file.")
        names = self._children(folder)
        if not names:
            raise ToolError(f"There is no folder {folder}. Start from list_directory on `.`.")
        return _cut(names, lambda shown: f"{len(names) - shown} more entries")

    def read_file(self, path: str, start_line: int = 1, end_line: int | None = None) -> str:
        lines = self._lines(path)
        if not lines:
            return "(The file is empty.)"
        start, end = max(start_line, 1), len(lines) if end_line in (None, -1) else min(end_line or 0, len(lines))
        if start > end:
            raise ToolError(f"Give start_line and end_line from 1 to {len(lines)}, with start_line first.")
        numbered = [_numbered(number, lines[number - 1]) for number in range(start, end + 1)]
        return _cut(numbered, lambda shown: f"lines {start + shown} to {end}. Go on with start_line={start + shown}")

    def search_in_file(self, path: str, pattern: str) -> str:
        lines = self._lines(path)
        if math.prod(max(1, int(n)) for n in re.findall(r"\{\s*(\d+)[\d,\s]*\}", pattern)) > _MAX_REPEATS:
            raise ToolError("The pattern's repeat counts are too large. Use a simpler one.")
        try:
            compiled = regex.compile(pattern)
        except Exception as error:  # Odd patterns raise more kinds than regex.error.
            raise ToolError(f"Bad regular expression: {str(error)[:100]}. Escape ( [ . * with a backslash.") from None
        deadline = time.monotonic() + SEARCH_SECONDS
        try:
            hits = [
                _numbered(number, line)
                for number, line in enumerate(lines, 1)
                if compiled.search(line, timeout=max(1e-4, deadline - time.monotonic()))
            ]
        except (TimeoutError, MemoryError):
            raise ToolError("The pattern takes too long. Use a simpler one, without nested repeats.") from None
        return _cut(hits, lambda shown: f"{len(hits) - shown} more matches. Narrow the pattern") or "No line matches."

    def _children(self, folder: str) -> list[str]:
        prefix = "" if folder == "." else f"{folder}/"
        rests = (path.removeprefix(prefix) for path in self._files if path.startswith(prefix))
        return sorted({"".join(rest.partition("/")[:2]) for rest in rests})

    def _lines(self, path: str) -> list[str]:
        path = _inside(path)
        if path not in self._files:
            if self._children(path):
                raise ToolError(f"{path} is a folder. Use list_directory, then give one file.")
            alike = [other for other in self._files if posixpath.basename(other) == posixpath.basename(path)]
            hint = f"Did you mean {alike[0]}?" if len(alike) == 1 else "Use list_directory to find it."
            raise ToolError(f"There is no file {path}. {hint}")
        self.opened[path] = None
        text = self._files[path]
        return text.removesuffix("\n").split("\n") if text else []


def _checked(call: Call) -> dict[str, Any]:
    if call.fault:
        raise ToolError(call.fault)
    if call.name not in PARAMETERS:
        raise ToolError(f"There is no tool {call.name[:60]!r}. The tools are {', '.join(PARAMETERS)}.")
    parameters, usage = PARAMETERS[call.name], f"Call it as {call.name}{TOOLS[call.name][0]}."
    if not isinstance(call.arguments, dict):
        raise ToolError(f"The arguments must be a JSON object. {usage}")
    arguments = {"path": "."} if call.name == "list_directory" else {}
    arguments |= {key: value for key, value in call.arguments.items() if value is not None}
    checked: dict[str, Any] = {}
    for key, value in arguments.items():
        if key not in parameters:
            raise ToolError(f"There is no argument {key[:60]!r}. {usage}")
        if parameters[key] is _LINE:
            number = re.fullmatch(r"(-?\d{1,9})(\.0)?", str(value).strip())
            if number is None:
                raise ToolError(f"{key} must be a whole number.")
            checked[key] = int(number[1])
        elif not isinstance(value, str) or len(value) > MAX_ARGUMENT:
            raise ToolError(f"{key} must be a string of at most {MAX_ARGUMENT} characters.")
        else:
            checked[key] = value.encode(errors="replace").decode()
    for key, kind in parameters.items():
        if kind is _STRING and key not in checked:
            raise ToolError(f"{key} is missing. {usage}")
    return checked


def _inside(path: str) -> str:
    normal = posixpath.normpath(path.strip().replace("\\", "/").rstrip("/") or ".")
    if normal.startswith("/") or normal.partition("/")[0] == "..":
        raise ToolError(f"{path} is outside the repository. Paths are relative to its root, `.`.")
    return normal


def _numbered(number: int, line: str) -> str:
    rest = f" [{len(line) - MAX_LINE} more characters left out]" if len(line) > MAX_LINE else ""
    return f"{number}: {line[:MAX_LINE]}{rest}"


def _cut(lines: Sequence[str], left_out: Callable[[int], str]) -> str:
    whole = "\n".join(lines)
    if len(whole) <= MAX_RESULT:
        return whole
    shown = whole[: MAX_RESULT - 120].rpartition("\n")[0]
    return "{}\n[Left out: {}.]".format(shown, left_out(shown.count("\n") + 1))
