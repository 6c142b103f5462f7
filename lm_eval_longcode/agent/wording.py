"""The tools of a GraphCode episode, their limits, and all that the loop and the tools say to the model."""

from __future__ import annotations

from collections.abc import Sequence

from lm_eval_longcode.agent.setup import AgentRules
from lm_eval_longcode.agent.tools import CallWording, Tool, TreeRules
from lm_eval_longcode.agent.tools.list_directory import ListDirectory
from lm_eval_longcode.agent.tools.read_file import ReadFile
from lm_eval_longcode.agent.tools.search_in_file import SearchInFile

TURN_BUDGET = 1024  # tokens of each reply
MAX_CALLS = 8
ANSWER_FORM = '<answer>["name", "name"]</answer>'
NO_TOOLS = f"You cannot see the repository. Answer from what you know of it, at once, as {ANSWER_FORM}.\n\n"
_CALL_FORM = '{{"name": "read_file", "arguments": {{"path": "..."}}}}'  # part of a template, so its braces are doubled
SUBJECT = "the call graph of a repository"

SEARCH_IN_FILE = SearchInFile(
    description="Shows the numbered lines of one file that match a regular expression.",
    max_seconds=1.0,
    no_match="No line matches.",
    bad_pattern="Bad regular expression: {cause}. Escape ( [ . * with a backslash.",
    too_many_repeats="The pattern's repeat counts are too large. Use a simpler one.",
    too_slow="The pattern takes too long. Use a simpler one, without nested repeats.",
    left_out="{count} more matches. Narrow the pattern",
)
TOOLS = (
    ListDirectory(
        description="Lists a folder. The root is `.`.",
        is_file="{path} is a file. Use read_file.",
        no_folder="There is no folder {path}. Start from list_directory on `.`.",
        left_out="{count} more entries",
    ),
    ReadFile(
        description="Shows a file's numbered lines. The two line numbers are optional.",
        empty="(The file is empty.)",
        bad_range="Give start_line and end_line from 1 to {count}, with start_line first.",
        left_out="lines {start} to {end}. Go on with start_line={start}",
    ),
    SEARCH_IN_FILE,
)


def manual(
    protocol: str = "text",
    max_turns: int = 10,
    tools: Sequence[Tool] = TOOLS,
    subject: str = SUBJECT,
    answer_form: str = ANSWER_FORM,
) -> str:
    """Return the beginning of the first message, which all episodes share."""
    text_calls = (
        "The tools:\n"
        + "".join(f"- {tool.signature}: {tool.description}\n" for tool in tools)
        + "\nCall a tool like this, then stop and wait for its result:\n"
        '<tool_call>{"name": "list_directory", "arguments": {"path": "."}}</tool_call>\n\n'
    )
    return (
        f"You will answer a question about {subject}, which you can explore with read-only "
        f"tools. Paths are relative to its root.\n\n{text_calls if protocol == 'text' else ''}"
        f"You have {max_turns} replies in all, each with up to {MAX_CALLS} tool calls. When you know the answer, "
        f"reply with no tool call, and give it as {answer_form}.\n\n"
    )


AGENT_RULES = AgentRules(
    tools=TOOLS,
    tree=TreeRules(
        max_result=8000,
        max_line=400,
        numbered_line="{number}: {line}",
        line_truncated="{line} [{count} more characters left out]",
        result_truncated="{shown}\n[Left out: {left_out}.]",
        outside="{path} is outside the repository. Paths are relative to its root, `.`.",
        is_folder="{path} is a folder. Use list_directory, then give one file.",
        no_file="There is no file {path}. Use list_directory to find it.",
        no_file_but_namesake="There is no file {path}. Did you mean {namesake}?",
    ),
    calls=CallWording(
        max_argument=500,
        error="Error: {message}",
        not_json="The call is not valid JSON ({cause}). Write backslashes twice: " + _CALL_FORM,
        unnamed="The call names no tool. Write it as " + _CALL_FORM,
        unknown_tool="There is no tool {name!r}. The tools are {tools}.",
        not_an_object="The arguments must be a JSON object. Call it as {signature}.",
        unknown_argument="There is no argument {name!r}. Call it as {signature}.",
        missing_argument="{name} is missing. Call it as {signature}.",
        not_a_number="{name} must be a whole number.",
        not_a_string="{name} must be a string of at most {limit} characters.",
    ),
    max_calls=MAX_CALLS,
    manual=manual,
    reminder=f"Your reply had neither a tool call nor an answer. Call a tool, or answer as {ANSWER_FORM}.",
    last_turn=f"This is your last reply, and no tool will run. Give your answer now, as {ANSWER_FORM}.",
    window_full="The conversation is too long to go on.",
    too_many_calls="Error: only {limit} calls run in a turn, so {count} did not.",
    text_result="<tool_result>\n{result}\n</tool_result>",
    empty_reply="(empty)",
)
