"""The files that an episode's tools see. They are a table in memory, so no path can leave the tree."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

_NOTE_CHARACTERS = 120  # of a truncated result, kept free to say what was left out


class ToolError(Exception):
    """A mistake in a call. Its message is for the model to read."""


@dataclass(frozen=True)
class TreeRules:
    """The limits and the sentences that all tools share. The sentences are `str.format` templates."""

    max_result: int  # characters
    max_line: int
    numbered_line: str
    line_truncated: str
    result_truncated: str
    outside: str
    is_folder: str
    no_file: str
    no_file_but_namesake: str


class Tree:
    def __init__(self, files: Mapping[str, str], rules: TreeRules) -> None:
        self.files, self._rules = files, rules
        self.opened: list[str] = []

    def normalize(self, path: str) -> str:
        """Return a path relative to the root, or refuse one that leads outside it."""
        normal = posixpath.normpath(path.strip().replace("\\", "/").rstrip("/") or ".")
        if normal.startswith("/") or normal.partition("/")[0] == "..":
            raise ToolError(self._rules.outside.format(path=path))
        return normal

    def children(self, folder: str) -> list[str]:
        """Return the names in a folder. Those of folders end in a slash."""
        prefix = "" if folder == "." else f"{folder}/"
        names = set()
        for path in self.files:
            if path.startswith(prefix):
                name, slash, _ = path.removeprefix(prefix).partition("/")
                names.add(name + slash)
        return sorted(names)

    def read_lines(self, path: str) -> list[str]:
        """Return a file's lines, and note that it was opened."""
        path = self.normalize(path)
        if path not in self.files:
            raise ToolError(self._explain_missing(path))
        if path not in self.opened:
            self.opened.append(path)
        text = self.files[path]
        return text.removesuffix("\n").split("\n") if text else []

    def _explain_missing(self, path: str) -> str:
        if self.children(path):
            return self._rules.is_folder.format(path=path)
        namesakes = [other for other in self.files if posixpath.basename(other) == posixpath.basename(path)]
        if len(namesakes) == 1:
            return self._rules.no_file_but_namesake.format(path=path, namesake=namesakes[0])
        return self._rules.no_file.format(path=path)

    def number_line(self, number: int, line: str) -> str:
        rules = self._rules
        if len(line) > rules.max_line:
            line = rules.line_truncated.format(line=line[: rules.max_line], count=len(line) - rules.max_line)
        return rules.numbered_line.format(number=number, line=line)

    def truncate(self, lines: Sequence[str], left_out: Callable[[int], str]) -> str:
        """Join as many lines as fit a result. `left_out` describes the rest, given how many are shown."""
        whole = "\n".join(lines)
        if len(whole) <= self._rules.max_result:
            return whole
        shown = whole[: self._rules.max_result - _NOTE_CHARACTERS].rpartition("\n")[0]
        return self._rules.result_truncated.format(shown=shown, left_out=left_out(shown.count("\n") + 1))
