"""How a baseline uses an episode's tools."""

from __future__ import annotations

import json
import re
from collections.abc import Generator, Mapping, Sequence
from typing import TypeVar

from lm_eval_longcode.agent.setup import Setup

T = TypeVar("T")
Steps = Generator[str, str, T]  # some turns of a `Script`, and what they found


class ToolCaller:
    """Calls tools through the text protocol, and keeps one turn for the answer."""

    def __init__(self, setup: Setup) -> None:
        assert setup.wording.agent is not None
        self._max_calls = setup.wording.agent.max_calls
        self.turns_left = setup.options.max_turns - 1 if setup.has_tools else 0

    def call(self, tool: str, arguments: Sequence[Mapping[str, object]], turns: int) -> Steps[list[str]]:
        """Call a tool with each of `arguments`, as far as `turns` go, and return the results."""
        results: list[str] = []
        possible = min(len(arguments), min(turns, self.turns_left) * self._max_calls)
        for start in range(0, possible, self._max_calls):
            calls = (json.dumps({"name": tool, "arguments": a}) for a in arguments[start : start + self._max_calls])
            answer = yield "".join(f"<tool_call>{call}</tool_call>" for call in calls)
            results += re.findall(r"<tool_result>\n(.*?)\n</tool_result>", answer, re.DOTALL)
            self.turns_left -= 1
        return results
