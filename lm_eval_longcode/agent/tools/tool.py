"""What a tool is, and a model's call of one."""

from __future__ import annotations

import abc
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from lm_eval_longcode.agent.tools.tree import Tree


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
