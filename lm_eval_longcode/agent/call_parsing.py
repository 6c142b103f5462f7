"""Reads tool calls out of a reply's text, and out of an API's own fields."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from dataclasses import replace
from typing import Any, NamedTuple

from lm_eval_longcode.agent.call_forms import ARGUMENT_KEYS, MOST_CALLS, Found, find_calls, load_json
from lm_eval_longcode.agent.setup import AgentRules
from lm_eval_longcode.agent.tools import Call
from lm_eval_longcode.scoring.replies import FENCE, without_fences

MAX_REPLAYED_CALL = 1200  # characters: two arguments of the longest size, and the rest of a call
MAX_REPLAYED_TEXT = 8000
_TAGGED = re.compile(r"<tool_call>(.*?)(?:</tool_call>|(?=<tool_call>)|\Z)", re.DOTALL)
_CALL_START = re.compile(r"\s*(?:[{\[]|<f|```|\w+\s*<arg_key>)")
# Where the talk before a call in a family's own form ends.
_TALK_END = re.compile(r"<[|｜]|<[^<>\n]{0,20}(?:tool|function|invoke)|\[TOOL_CALLS\]|\]<\]|```|\[\s*\Z|\w*\s?to=")


class WrittenCalls(NamedTuple):
    calls: list[Call]
    replayed: str  # the reply as it goes into the history: up to the last call that runs, with over-long calls clipped


def find_written_calls(text: str, rules: AgentRules) -> WrittenCalls:
    """Return the calls of a reply's text: those in the protocol's tags, or else those in any other form."""
    written = _tagged_calls(text, rules)
    if written.calls:
        return written
    if calls := _json_block_calls(text, rules):
        return WrittenCalls(calls, text[:MAX_REPLAYED_TEXT])
    found = find_calls(text, rules.tools)
    if not found:
        return WrittenCalls([], text[:MAX_REPLAYED_TEXT])
    # A chat template may refuse or misread special tokens in a message, so the history gets the protocol's form.
    talk = _TALK_END.split(text[: found[0].start], maxsplit=1)[0][:MAX_REPLAYED_TEXT]
    calls = [_recovered_call(call, rules) for call in found]
    return WrittenCalls(calls, talk + "".join(_in_tags(call) for call in calls[: rules.max_calls]))


def read_call(value: Any, rules: AgentRules) -> Call:
    """Make a call of a JSON value that should have a `name` and `arguments`."""
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        return Call("", {}, error=rules.calls.unnamed.format())
    arguments = next((value[key] for key in ARGUMENT_KEYS if key in value), None) or {}
    if isinstance(arguments, str):
        try:
            arguments, _ = load_json(without_fences(arguments))
        except ValueError as error:
            return unreadable_call(str(error), rules, value["name"])
    return Call(value["name"], arguments)


def unreadable_call(cause: str, rules: AgentRules, name: str = "") -> Call:
    return Call(name, {}, error=rules.calls.not_json.format(cause=cause[:100]))


def _in_tags(call: Call) -> str:
    body = json.dumps({"name": call.name, "arguments": call.arguments}, default=str)
    return f"<tool_call>{body[:MAX_REPLAYED_CALL]}</tool_call>"


def _recovered_call(found: Found, rules: AgentRules) -> Call:
    if found.error:
        return unreadable_call(found.error, rules, found.name)
    return replace(read_call({"name": found.name, "arguments": found.arguments}, rules), recovered=True)


def _tagged_calls(text: str, rules: AgentRules) -> WrittenCalls:
    calls: list[Call] = []
    replayed = ""
    position = 0
    for tag in itertools.islice(_TAGGED.finditer(text), MOST_CALLS):
        if not tag[0].endswith("</tool_call>") and not _CALL_START.match(tag[1]):
            continue  # The model only speaks of the tag.
        if len(calls) < rules.max_calls:
            replayed += f"{text[position : tag.start()]}<tool_call>{tag[1][:MAX_REPLAYED_CALL]}</tool_call>"
            position = tag.end()
        calls += _calls_in_tag(tag[1], rules)
    return WrittenCalls(calls, replayed)


def _calls_in_tag(body: str, rules: AgentRules) -> list[Call]:
    with contextlib.suppress(ValueError, RecursionError):
        value = json.loads(body)
        call = read_call(value, rules)
        if not call.error and (value, len(body.rstrip())) == load_json(body, body.index("{")):
            return [call]  # It is just as the protocol asks.
    if body.strip() in [tool.name for tool in rules.tools]:
        return [Call(body.strip(), {}, recovered=True)]
    calls = _json_calls(body, rules)
    if all(call.error for call in calls):
        return [_recovered_call(found, rules) for found in find_calls(body, rules.tools)] or calls
    return calls


def _json_block_calls(text: str, rules: AgentRules) -> list[Call]:
    """Return the distinct calls of a reply that is JSON, or of its code blocks that are."""
    tool_names = {tool.name for tool in rules.tools}
    calls = (call for block in (text, *FENCE.split(text)[2::4]) for call in _json_calls(block, rules))
    return list({repr(call): call for call in calls if call.name in tool_names}.values())


def _json_calls(text: str, rules: AgentRules) -> list[Call]:
    """Return the calls of the JSON values that a text starts with. If there is none, one call holds the error."""
    text = without_fences(text)
    values: list[Any] = []
    position = 0
    while not values or text.startswith(("{", "["), position):
        try:
            value, position = load_json(text, position)
        except ValueError as error:
            if not values:
                return [unreadable_call(str(error), rules)]
            break
        values += value if isinstance(value, list) and value else [value]
        while text[position : position + 1] in (" ", "\n", ",", ";"):
            position += 1
    calls = [read_call(value, rules) for value in values]
    return [call if call.error else replace(call, recovered=True) for call in calls]
