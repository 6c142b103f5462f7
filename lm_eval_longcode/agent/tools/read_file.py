"""The tool that shows a file's lines."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lm_eval_longcode.agent.tools.tool import Parameter, Tool
from lm_eval_longcode.agent.tools.tree import ToolError, Tree

_LAST_LINE = -1


@dataclass(frozen=True)
class ReadFile(Tool):
    name = "read_file"
    parameters = (
        Parameter("path", "string"),
        Parameter("start_line", "integer", required=False),
        Parameter("end_line", "integer", required=False),
    )

    empty: str
    bad_range: str
    left_out: str

    def run(self, tree: Tree, arguments: Mapping[str, Any]) -> str:
        lines = tree.read_lines(arguments["path"])
        if not lines:
            return self.empty
        start = max(arguments.get("start_line", 1), 1)
        end = arguments.get("end_line", _LAST_LINE)
        if end == _LAST_LINE or end > len(lines):
            end = len(lines)
        if start > end:
            raise ToolError(self.bad_range.format(count=len(lines)))
        numbered = [tree.number_line(number, lines[number - 1]) for number in range(start, end + 1)]
        return tree.truncate(numbered, lambda shown: self.left_out.format(start=start + shown, end=end))
