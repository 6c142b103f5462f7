"""The wording of the GraphCode episodes."""

from __future__ import annotations

import json
from collections.abc import Sequence

from lm_eval_longcode.prompts.contexts import fenced

MAX_CALLS = 8
ANSWER_FORM = '<answer>["name", "name"]</answer>'
TOOLS = {
    "list_directory": ("(path)", "Lists a folder. The root is `.`."),
    "read_file": ("(path, start_line, end_line)", "Shows a file's numbered lines. The two line numbers are optional."),
    "search_in_file": ("(path, pattern)", "Shows the numbered lines of one file that match a regular expression."),
}
NO_TOOLS = f"You cannot see the repository. Answer from what you know of it, at once, as {ANSWER_FORM}.\n\n"
REMINDER = f"Your reply had neither a tool call nor an answer. Call a tool, or answer as {ANSWER_FORM}."
LAST_TURN = f"This is your last reply, and no tool will run. Give your answer now, as {ANSWER_FORM}."
WINDOW_FULL = "The conversation is too long to go on."

_TEXT_CALLS = (
    "The tools:\n"
    + "".join(f"- {name}{arguments}: {purpose}\n" for name, (arguments, purpose) in TOOLS.items())
    + "\nCall a tool like this, then stop and wait for its result:\n"
    '<tool_call>{"name": "list_directory", "arguments": {"path": "."}}</tool_call>\n\n'
)
_BOTH = " List both kinds together."
_ASKED = {
    "upstream_1hop": "Which functions call `{name}` directly?",
    "upstream_2hop": "Which functions call `{name}` directly, and which functions call those?" + _BOTH,
    "downstream_1hop": "Which functions does `{name}` call directly?",
    "downstream_2hop": "Which functions does `{name}` call directly, and which do those call?" + _BOTH,
}
_RULES = (
    "Count only functions and methods that are defined in the repository's source: no builtins, libraries, tests "
    "or module-level code. Follow the calls that can be resolved without running the code. A call inside a lambda "
    "or an anonymous callback belongs to the named function around it, and a function that is assigned to a "
    "variable or a field has that name. Overrides, constructors, properties (getters and setters), and calls whose "
    "target cannot be resolved neither earn nor cost. Give bare names, without class or file."
)
# The official records have no neutral names, and their filters are not published.
OFFICIAL_RULES = (
    "Count only functions and methods that are defined in the repository: no builtins or libraries. "
    "Give bare names, without class or file."
)


def manual(protocol: str = "text", max_turns: int = 10) -> str:
    """The beginning of the first message, which all episodes share."""
    return (
        "You will answer a question about the call graph of a repository, which you can explore with read-only "
        f"tools. Paths are relative to its root.\n\n{_TEXT_CALLS if protocol == 'text' else ''}"
        f"You have {max_turns} replies in all, each with up to {MAX_CALLS} tool calls. When you know the answer, "
        f"reply with no tool call, and give it as {ANSWER_FORM}.\n\n"
    )


def question(kind: str, repo: str, language: str, name: str, path: str, source: str, rules: str = _RULES) -> str:
    return (
        f"Repository: {repo}\nFunction: `{name}`, in {path}\n\n{fenced(source, language)}\n\n"
        f"Question: {_ASKED[kind].format(name=name)}\n\n{rules}\n"
    )


def reply(names: Sequence[str]) -> str:
    return f"<answer>{json.dumps(list(names), ensure_ascii=False)}</answer>"
