"""What a tool is, and how a model's calls are checked and run."""

from __future__ import annotations

import abc
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from lm_eval_longcode.agent.tools.tree import ToolError, Tree


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Any
    id: str = ""
    error: str = ""  # why the call could not be read
    recovered: bool = False  # it was not in the text protocol's own form
    replay: Mapping[str, Any] = field(default_factory=dict)  # see `NativeCall`


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Literal["string", "integer"]
    required: bool = True
    default: str | None = None  # stands in for a required argument that the model left out


@dataclass(frozen=True)
class Tool(abc.ABC):
    """A subclass adds a field for each sentence that it can say, and the release fills them in."""

    name: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]]
    description: str

    @abc.abstractmethod
    def run(self, tree: Tree, arguments: Mapping[str, Any]) -> str:
        """Return the result for checked arguments, or raise `ToolError`."""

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
