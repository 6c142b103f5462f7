"""The read-only tools, and how a model's calls are checked and run.

The datasets were released with these tools, so their limits and all that they say are frozen. They see a table of
files in memory, so no path can leave the tree.
"""

import math
import posixpath
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, NamedTuple

import regex

MAX_RESULT = 8000  # characters, as are the next four
_MAX_LINE = 400
_MAX_ARGUMENT = 500
_MAX_QUOTED = 60  # of a wrong name, in the error about it
_NOTE_ROOM = 120  # of a truncated result, kept free to say what was left out
_MAX_REPEATS = 10_000  # the product of a pattern's {n} counts; the engine unrolls them when it compiles
_MOST_COUNTED = 1000  # matches of `search_code`, from the first one that is shown
# Setting a time limit costs more than searching a line does, so `search_code` takes the lines in blocks of this size.
_BLOCK_CHARACTERS = 2000
_NO_MATCH = "No line matches."


class ToolError(Exception):
    """A mistake in a call. Its message is for the model to read."""


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Any
    id: str = ""
    error: str = ""  # why the call could not be read
    recovered: bool = False  # it was not in the text protocol's own form
    replay: Mapping[str, Any] = field(default_factory=dict)  # see `NativeCall`


class Parameter(NamedTuple):
    name: str
    type: Literal["string", "integer"]
    required: bool = True
    default: str | None = None  # stands in for an argument that the model left out


@dataclass(frozen=True)
class Tool:
    run: Callable[..., str]  # from a `Toolbox` and checked arguments; it gives the tool its name
    parameters: tuple[Parameter, ...]
    description: str

    @property
    def name(self) -> str:
        return self.run.__name__

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(parameter.name for parameter in self.parameters)})"

    @property
    def schema(self) -> dict[str, Any]:
        """The tool as an API's `tools` field describes it."""
        parameters = {
            "type": "object",
            "properties": {parameter.name: {"type": parameter.type} for parameter in self.parameters},
            "required": [parameter.name for parameter in self.parameters if parameter.required],
        }
        function = {"name": self.name, "description": self.description, "parameters": parameters}
        return {"type": "function", "function": function}


class Toolbox:
    """The tools of one episode, and the files that they see."""

    def __init__(self, tools: Sequence[Tool], files: Mapping[str, str]) -> None:
        self._tools, self.files = {tool.name: tool for tool in tools}, files
        self.opened: list[str] = []

    def run(self, call: Call) -> str:
        """Return the call's result, or the error that the model should read."""
        try:
            if call.error:
                raise ToolError(call.error)
            if call.name not in self._tools:
                known = ", ".join(self._tools)
                raise ToolError(f"There is no tool {call.name[:_MAX_QUOTED]!r}. The tools are {known}.")
            tool = self._tools[call.name]
            return tool.run(self, **_checked_arguments(tool, call.arguments))
        except ToolError as error:
            return f"Error: {error}"
        except (TimeoutError, MemoryError):
            return "Error: The pattern takes too long. Use a simpler one, without nested repeats."

    def children(self, folder: str) -> list[str]:
        """Return the names in a folder. Those of folders end in a slash."""
        prefix = "" if folder == "." else f"{folder}/"
        inside = (path.removeprefix(prefix) for path in self.files if path.startswith(prefix))
        return sorted({"".join(path.partition("/")[:2]) for path in inside})

    def read_lines(self, path: str) -> list[str]:
        """Return a file's lines, and note that it was opened."""
        path = _normalized(path)
        if path not in self.files:
            if self.children(path):
                raise ToolError(f"{path} is a folder. Use list_directory, then give one file.")
            namesakes = [other for other in self.files if posixpath.basename(other) == posixpath.basename(path)]
            hint = f"Did you mean {namesakes[0]}?" if len(namesakes) == 1 else "Use list_directory to find it."
            raise ToolError(f"There is no file {path}. {hint}")
        if path not in self.opened:
            self.opened.append(path)
        text = self.files[path]
        return text.removesuffix("\n").split("\n") if text else []


def _checked_arguments(tool: Tool, given: Any) -> dict[str, Any]:
    usage = f"Call it as {tool.signature}."
    if not isinstance(given, dict):
        raise ToolError(f"The arguments must be a JSON object. {usage}")
    parameters = {parameter.name: parameter for parameter in tool.parameters}
    arguments: dict[str, Any] = {p.name: p.default for p in tool.parameters if p.default is not None}
    for name, value in given.items():
        if value is None:
            continue
        if name not in parameters:
            raise ToolError(f"There is no argument {name[:_MAX_QUOTED]!r}. {usage}")
        arguments[name] = _checked_value(parameters[name], value)
    for parameter in tool.parameters:
        if parameter.required and parameter.name not in arguments:
            raise ToolError(f"{parameter.name} is missing. {usage}")
    return arguments


def _checked_value(parameter: Parameter, value: Any) -> int | str:
    if parameter.type == "integer":
        number = re.fullmatch(r"(-?\d{1,9})(\.0)?", str(value).strip())
        if number is None:
            raise ToolError(f"{parameter.name} must be a whole number.")
        return int(number[1])
    if not isinstance(value, str) or len(value) > _MAX_ARGUMENT:
        raise ToolError(f"{parameter.name} must be a string of at most {_MAX_ARGUMENT} characters.")
    return value.encode(errors="replace").decode()  # JSON allows lone surrogates


def _normalized(path: str) -> str:
    """Return a path relative to the root, or refuse one that leads outside it."""
    normal = posixpath.normpath(path.strip().replace("\\", "/").rstrip("/") or ".")
    if normal.startswith("/") or normal.partition("/")[0] == "..":
        raise ToolError(f"{path} is outside the repository. Paths are relative to its root, `.`.")
    return normal


def _numbered(number: int, line: str) -> str:
    excess = len(line) - _MAX_LINE
    return f"{number}: {line[:_MAX_LINE]} [{excess} more characters left out]" if excess > 0 else f"{number}: {line}"


def _truncated(lines: Sequence[str], left_out: Callable[[int], str]) -> str:
    """Join as many lines as fit a result. `left_out` describes the rest, given how many are shown."""
    whole = "\n".join(lines)
    if len(whole) <= MAX_RESULT:
        return whole
    shown = whole[: MAX_RESULT - _NOTE_ROOM].rpartition("\n")[0]
    count = shown.count("\n") + 1
    return f"{shown}\n[Left out: {left_out(count)}.]"


def list_directory(toolbox: Toolbox, path: str) -> str:
    folder = _normalized(path)
    if folder in toolbox.files:
        raise ToolError(f"{folder} is a file. Use read_file.")
    names = toolbox.children(folder)
    if not names:
        raise ToolError(f"There is no folder {folder}. Start from list_directory on `.`.")
    return _truncated(names, lambda shown: f"{len(names) - shown} more entries")


def read_file(toolbox: Toolbox, path: str, start_line: int = 1, end_line: int = -1) -> str:
    lines = toolbox.read_lines(path)
    if not lines:
        return "(The file is empty.)"
    start, end = max(start_line, 1), len(lines) if end_line == -1 else min(end_line, len(lines))
    if start > end:
        raise ToolError(f"Give start_line and end_line from 1 to {len(lines)}, with start_line first.")
    numbered = [_numbered(number, lines[number - 1]) for number in range(start, end + 1)]
    return _truncated(numbered, lambda shown: f"lines {start + shown} to {end}. Go on with start_line={start + shown}")


def search_in_file(toolbox: Toolbox, path: str, pattern: str) -> str:
    lines = toolbox.read_lines(path)
    search = _searcher(pattern, seconds=1.0)
    hits = [_numbered(number, line) for number, line in enumerate(lines, 1) if search(line)]
    return _truncated(hits, lambda shown: f"{len(hits) - shown} more matches. Narrow the pattern") or _NO_MATCH


def search_code(toolbox: Toolbox, pattern: str, path: str, start: int = 1) -> str:
    place = _normalized(path)
    files = sorted(file for file in toolbox.files if place in (".", file) or file.startswith(f"{place}/"))
    if not files:
        raise ToolError(f"There is no folder or file {place}. Leave path out to search everything.")
    search = _searcher(pattern, seconds=2.0, flags=regex.MULTILINE)
    start = max(start, 1)
    matches = (f"{file}:{line}" for file in files for line in _matching_lines(search, toolbox.files[file]))
    hits = list(islice(matches, start - 1, start - 1 + _MOST_COUNTED))
    if not hits:
        return _NO_MATCH if start == 1 else f"There are fewer than {start} matches."
    advice = "Narrow the pattern or the path, or go on with start="
    return _truncated(hits, lambda shown: f"at least {len(hits) - shown} more matches. {advice}{start + shown}")


def _searcher(pattern: str, seconds: float, flags: int = 0) -> Callable[..., Any]:
    """Return the pattern's `search`, which raises TimeoutError once all its calls together have taken `seconds`."""
    counts = [max(1, int(count)) for count in re.findall(r"\{\s*(\d+)[\d,\s]*\}", pattern)]
    if math.prod(counts) > _MAX_REPEATS:
        raise ToolError("The pattern's repeat counts are too large. Use a simpler one.")
    try:
        compiled = regex.compile(pattern, flags)
    except Exception as error:  # Odd patterns raise more kinds than regex.error.
        raise ToolError(f"Bad regular expression: {str(error)[:100]}. Escape ( [ . * with a backslash.") from None
    deadline = time.thread_time() + seconds  # CPU time, so that a busy machine changes no result

    def search(text: str, *span: int) -> Any:
        seconds_left = deadline - time.thread_time()
        if seconds_left <= 0:
            raise TimeoutError
        return compiled.search(text, *span, timeout=seconds_left)

    return search


def _matching_lines(search: Callable[..., Any], text: str) -> Iterator[str]:
    """Yield each line that holds a whole match, with its number."""

    def end_of_line(position: int) -> int:
        found = text.find("\n", position)
        return len(text) if found < 0 else found

    size = len(text)
    text = text.removesuffix("\n")
    position = 0
    number = 1  # of the line that begins at `position`
    while position < size:
        end = end_of_line(position + _BLOCK_CHARACTERS)
        if match := search(text, position, end):
            start = text.rfind("\n", 0, match.start()) + 1
            end = end_of_line(match.start())
            if match.end() <= end or search(text, start, end):
                yield _numbered(number + text.count("\n", position, start), text[start:end])
        number += text.count("\n", position, end) + 1
        position = end + 1


_PATH, _PATTERN = Parameter("path", "string"), Parameter("pattern", "string")
PUBLISHED_TOOLS = (  # those of GraphCode-Bench
    Tool(list_directory, (_PATH._replace(default="."),), "Lists a folder. The root is `.`."),
    Tool(
        read_file,
        (_PATH, Parameter("start_line", "integer", required=False), Parameter("end_line", "integer", required=False)),
        "Shows a file's numbered lines. The two line numbers are optional.",
    ),
    Tool(search_in_file, (_PATH, _PATTERN), "Shows the numbered lines of one file that match a regular expression."),
)
ALL_TOOLS = (
    *PUBLISHED_TOOLS,
    Tool(
        search_code,
        (_PATTERN, _PATH._replace(required=False, default="."), Parameter("start", "integer", required=False)),
        "Shows the lines of all files that match a regular expression, as path:number: line. Optional: path limits "
        "it to a folder or a file, and start is the number of the first match to show.",
    ),
)
