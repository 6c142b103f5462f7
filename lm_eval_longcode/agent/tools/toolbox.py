"""Checks a model's calls and runs them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lm_eval_longcode.agent.tools.tool import Call, Parameter, Tool
from lm_eval_longcode.agent.tools.tree import ToolError, Tree

_QUOTED_CHARACTERS = 60  # of a wrong name, in the error about it


@dataclass(frozen=True)
class CallWording:
    """What a model is told about a bad call, as `str.format` templates."""

    max_argument: int  # characters
    error: str
    not_json: str
    unnamed: str
    unknown_tool: str
    not_an_object: str
    unknown_argument: str
    missing_argument: str
    not_a_number: str
    not_a_string: str


class Toolbox:
    def __init__(self, tools: Sequence[Tool], wording: CallWording, tree: Tree) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._wording, self.tree = wording, tree

    def run(self, call: Call) -> str:
        """Return the call's result, or the error that the model should read."""
        try:
            tool = self._find_tool(call)
            return tool.run(self.tree, self._check_arguments(tool, call.arguments))
        except ToolError as error:
            return self._wording.error.format(message=error)

    def _find_tool(self, call: Call) -> Tool:
        if call.error:
            raise ToolError(call.error)
        if call.name not in self._tools:
            name = call.name[:_QUOTED_CHARACTERS]
            raise ToolError(self._wording.unknown_tool.format(name=name, tools=", ".join(self._tools)))
        return self._tools[call.name]

    def _check_arguments(self, tool: Tool, given: Any) -> dict[str, Any]:
        wording = self._wording
        if not isinstance(given, dict):
            raise ToolError(wording.not_an_object.format(signature=tool.signature))
        parameters = {parameter.name: parameter for parameter in tool.parameters}
        arguments: dict[str, Any] = {p.name: p.default for p in tool.parameters if p.default is not None}
        for name, value in given.items():
            if value is None:
                continue
            if name not in parameters:
                raise ToolError(
                    wording.unknown_argument.format(name=name[:_QUOTED_CHARACTERS], signature=tool.signature)
                )
            arguments[name] = self._check_value(parameters[name], value)
        for parameter in tool.parameters:
            if parameter.required and parameter.name not in arguments:
                raise ToolError(wording.missing_argument.format(name=parameter.name, signature=tool.signature))
        return arguments

    def _check_value(self, parameter: Parameter, value: Any) -> int | str:
        wording = self._wording
        if parameter.type == "integer":
            number = re.fullmatch(r"(-?\d{1,9})(\.0)?", str(value).strip())
            if number is None:
                raise ToolError(wording.not_a_number.format(name=parameter.name))
            return int(number[1])
        if not isinstance(value, str) or len(value) > wording.max_argument:
            raise ToolError(wording.not_a_string.format(name=parameter.name, limit=wording.max_argument))
        return value.encode(errors="replace").decode()  # JSON allows lone surrogates
