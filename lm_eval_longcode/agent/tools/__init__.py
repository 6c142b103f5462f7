"""The read-only tools, one to a module. A release gives each its wording and limits, and lists those that it has."""

from lm_eval_longcode.agent.tools.tool import Call, CallWording, Parameter, Tool, Toolbox
from lm_eval_longcode.agent.tools.tree import ToolError, Tree, TreeRules

__all__ = ["Call", "CallWording", "Parameter", "Tool", "ToolError", "Toolbox", "Tree", "TreeRules"]
