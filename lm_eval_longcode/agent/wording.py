"""What an agent is offered and told in its first message. It is frozen with the datasets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from lm_eval_longcode.agent.tools import PUBLISHED_TOOLS, Tool, Toolbox

TURN_BUDGET = 1024  # tokens of each reply
ANSWER_FORM = '<answer>["name", "name"]</answer>'
NO_TOOLS = f"You cannot see the repository. Answer from what you know of it, at once, as {ANSWER_FORM}.\n\n"


@dataclass(frozen=True)
class AgentRules:
    tools: tuple[Tool, ...] = PUBLISHED_TOOLS
    subject: str = "the call graph of a repository"
    answer_form: str = ANSWER_FORM

    max_calls: ClassVar[int] = 8  # in a turn
    text_result: ClassVar[str] = "<tool_result>\n{result}\n</tool_result>"  # for the text protocol

    def open_toolbox(self, files: Mapping[str, str]) -> Toolbox:
        return Toolbox(self.tools, files)

    def manual(self, protocol: str = "text", max_turns: int = 10) -> str:
        """Return the beginning of the first message, which all episodes share."""
        text_calls = (
            "The tools:\n"
            + "".join(f"- {tool.signature}: {tool.description}\n" for tool in self.tools)
            + "\nCall a tool like this, then stop and wait for its result:\n"
            '<tool_call>{"name": "list_directory", "arguments": {"path": "."}}</tool_call>\n\n'
        )
        return (
            f"You will answer a question about {self.subject}, which you can explore with read-only "
            f"tools. Paths are relative to its root.\n\n{text_calls if protocol == 'text' else ''}"
            f"You have {max_turns} replies in all, each with up to {self.max_calls} tool calls. When you know the "
            f"answer, reply with no tool call, and give it as {self.answer_form}.\n\n"
        )


AGENT_RULES = AgentRules()
