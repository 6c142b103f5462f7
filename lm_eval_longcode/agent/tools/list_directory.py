"""The tool that lists a folder."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lm_eval_longcode.agent.tools.tool import Parameter, Tool
from lm_eval_longcode.agent.tools.tree import ToolError, Tree


@dataclass(frozen=True)
class ListDirectory(Tool):
    name = "list_directory"
    parameters = (Parameter("path", "string", default="."),)

    is_file: str
    no_folder: str
    left_out: str

    def run(self, tree: Tree, arguments: Mapping[str, Any]) -> str:
        folder = tree.normalize(arguments["path"])
        if folder in tree.files:
            raise ToolError(self.is_file.format(path=folder))
        names = tree.children(folder)
        if not names:
            raise ToolError(self.no_folder.format(path=folder))
        return tree.truncate(names, lambda shown: self.left_out.format(count=len(names) - shown))
