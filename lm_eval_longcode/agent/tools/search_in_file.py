"""The tool that searches one file for a regular expression."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import regex

from lm_eval_longcode.agent.tools.tool import Parameter, Tool
from lm_eval_longcode.agent.tools.tree import ToolError, Tree

_MAX_REPEATS = 10_000  # the product of a pattern's {n} counts; the engine unrolls them when it compiles


@dataclass(frozen=True)
class SearchInFile(Tool):
    name = "search_in_file"
    parameters: ClassVar[tuple[Parameter, ...]] = (Parameter("path", "string"), Parameter("pattern", "string"))

    max_seconds: float
    no_match: str
    bad_pattern: str
    too_many_repeats: str
    too_slow: str
    left_out: str

    def run(self, tree: Tree, arguments: Mapping[str, Any]) -> str:
        lines = tree.read_lines(arguments["path"])
        pattern = self._compile(arguments["pattern"])
        deadline = time.monotonic() + self.max_seconds
        try:
            hits = [
                tree.number_line(number, line)
                for number, line in enumerate(lines, 1)
                if pattern.search(line, timeout=max(1e-4, deadline - time.monotonic()))
            ]
        except (TimeoutError, MemoryError):
            raise ToolError(self.too_slow) from None
        if not hits:
            return self.no_match
        return tree.truncate(hits, lambda shown: self.left_out.format(count=len(hits) - shown))

    def _compile(self, pattern: str, flags: int = 0) -> Any:
        counts = [max(1, int(count)) for count in re.findall(r"\{\s*(\d+)[\d,\s]*\}", pattern)]
        if math.prod(counts) > _MAX_REPEATS:
            raise ToolError(self.too_many_repeats)
        try:
            return regex.compile(pattern, flags)
        except Exception as error:  # Odd patterns raise more kinds than regex.error.
            raise ToolError(self.bad_pattern.format(cause=str(error)[:100])) from None
