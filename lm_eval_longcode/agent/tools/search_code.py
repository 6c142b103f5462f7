"""The tool that searches the whole tree, or a part of it, for a regular expression."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import regex

from lm_eval_longcode.agent.tools.search_in_file import SearchInFile
from lm_eval_longcode.agent.tools.tool import Parameter
from lm_eval_longcode.agent.tools.tree import ToolError, Tree

_MOST_COUNTED = 1000  # matches, from the first one that is shown
# Setting a time limit costs more than searching a line does, so a search takes the lines in blocks of this size.
_BLOCK_CHARACTERS = 2000


@dataclass(frozen=True)
class SearchCode(SearchInFile):
    name = "search_code"
    parameters: ClassVar[tuple[Parameter, ...]] = (
        Parameter("pattern", "string"),
        Parameter("path", "string", required=False, default="."),
        Parameter("start", "integer", required=False),
    )

    no_path: str
    past_the_end: str

    def run(self, tree: Tree, arguments: Mapping[str, Any]) -> str:
        place = tree.normalize(arguments["path"])
        paths = sorted(path for path in tree.files if place in (".", path) or path.startswith(f"{place}/"))
        if not paths:
            raise ToolError(self.no_path.format(path=place))
        pattern = self._compile(arguments["pattern"], regex.MULTILINE)
        start = max(arguments.get("start", 1), 1)
        deadline = time.process_time() + self.max_seconds  # CPU time, so that a busy machine changes no result
        matches = (
            f"{path}:{tree.number_line(number, line)}"
            for path in paths
            for number, line in _matching_lines(pattern, tree.files[path], deadline)
        )
        try:
            hits = list(islice(matches, start - 1, start - 1 + _MOST_COUNTED))
        except (TimeoutError, MemoryError):
            raise ToolError(self.too_slow) from None
        if not hits:
            return self.no_match if start == 1 else self.past_the_end.format(start=start)
        return tree.truncate(hits, lambda shown: self.left_out.format(count=len(hits) - shown, start=start + shown))


def _matching_lines(pattern: Any, text: str, deadline: float) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that holds a whole match."""

    def search(start: int, end: int) -> Any:
        seconds_left = deadline - time.process_time()
        if seconds_left <= 0:
            raise TimeoutError
        return pattern.search(text, start, end, timeout=seconds_left)

    def end_of_line(position: int) -> int:
        found = text.find("\n", position)
        return len(text) if found < 0 else found

    size = len(text)
    text = text.removesuffix("\n")
    position = 0
    number = 1  # of the line that begins at `position`
    while position < size:
        end = end_of_line(position + _BLOCK_CHARACTERS)
        if match := search(position, end):
            start = text.rfind("\n", 0, match.start()) + 1
            end = end_of_line(match.start())
            if match.end() <= end or search(start, end):
                yield number + text.count("\n", position, start), text[start:end]
        number += text.count("\n", position, end) + 1
        position = end + 1
