"""The two ways in which tool calls and their results travel: as text, or in an API's own fields."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from lm_eval_longcode.agent.exchange import Message
from lm_eval_longcode.agent.tools import MAX_ARGUMENT, PARAMETERS, Call
from lm_eval_longcode.prompts.graphcode import MAX_CALLS, TOOLS
from lm_eval_longcode.scoring.replies import FENCE

MAX_REPLAYED_CALL = 2 * MAX_ARGUMENT + 200  # characters
MAX_REPLAYED_TEXT = 8000
_TAGGED = re.compile(r"<tool_call>(.*?)(?:</tool_call>|(?=<tool_call>)|\Z)", re.DOTALL)
_XML_ARGUMENT = re.compile(r"<parameter=(\w+)>\n?([^<]*?)\n?</parameter>")
_FORM = '{"name": "read_file", "arguments": {"path": "..."}}'


class Turn(NamedTuple):
    message: Message  # the reply as it goes into the history
    calls: list[Call]
    note: str = ""
    recovered: int = 0


class ToolProtocol(Protocol):
    schemas: list[dict[str, Any]] | None

    def read(self, text: str, native_calls: Sequence[Mapping[str, Any]]) -> Turn: ...

    def answer(self, calls: Sequence[Call], results: Sequence[str], note: str) -> list[Message]: ...


def _load(text: str) -> Any:
    """The JSON value at the start of `text`; raises ValueError."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(FENCE.sub("", text).strip())[0]
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _unreadable(error: ValueError, name: str = "") -> Call:
    return Call(name, {}, fault=f"The call is not valid JSON ({str(error)[:100]}). Write backslashes twice: {_FORM}")


def _call(value: Any) -> Call:
    value = value.get("function", value) if isinstance(value, dict) else value
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        return Call("", {}, fault=f"The call names no tool. Write it as {_FORM}")
    arguments = value.get("arguments", value.get("parameters"))
    try:
        return Call(value["name"], (_load(arguments) if isinstance(arguments, str) else arguments) if arguments else {})
    except ValueError as error:
        return _unreadable(error, value["name"])


def _calls_in(body: str) -> list[Call]:
    if xml := re.match(r"\s*<function=(\w+)>", body):  # the form that some model families are trained on
        return [Call(xml[1], dict(_XML_ARGUMENT.findall(body)))]
    try:
        value = _load(body)
    except ValueError as error:
        return [_unreadable(error)]
    return [_call(item) for item in (value if isinstance(value, list) and value else [value])]


def _written_calls(text: str) -> tuple[list[Call], str]:
    """The calls written in a reply, and the reply up to the last that runs, with over-long ones clipped."""
    calls: list[Call] = []
    replayed, position = "", 0
    for tag in _TAGGED.finditer(text):
        if not tag[0].endswith("</tool_call>") and not tag[1].lstrip().startswith(("{", "[", "<f", "```")):
            continue  # only speaks of the tag
        if len(calls) < MAX_CALLS:
            replayed += f"{text[position : tag.start()]}<tool_call>{tag[1][:MAX_REPLAYED_CALL]}</tool_call>"
            position = tag.end()
        calls += _calls_in(tag[1])
    if not calls:
        untagged = (call for block in (text, *FENCE.split(text)[2::4]) for call in _calls_in(block))
        calls = list({repr(call): call for call in untagged if call.name in PARAMETERS}.values())
    return calls, replayed or text[:MAX_REPLAYED_TEXT]


def _excess(calls: Sequence[Call]) -> str:
    return f"Error: only {MAX_CALLS} calls run in a turn, so {len(calls) - MAX_CALLS} did not." * (
        len(calls) > MAX_CALLS
    )


class TextProtocol:
    schemas: list[dict[str, Any]] | None = None

    def read(self, text: str, native_calls: Sequence[Mapping[str, Any]]) -> Turn:
        # Some servers lift the tags out of the text even when they were given no tools.
        lifted = ({"name": call["name"], "arguments": call["arguments"]} for call in native_calls)
        calls, replayed = _written_calls(
            text + "".join(f"<tool_call>{json.dumps(call)}</tool_call>" for call in lifted)
        )
        return Turn({"role": "assistant", "content": replayed or "(empty)"}, calls[:MAX_CALLS], _excess(calls))

    def answer(self, calls: Sequence[Call], results: Sequence[str], note: str) -> list[Message]:
        blocks = [f"<tool_result>\n{result}\n</tool_result>" for result in results]
        return [{"role": "user", "content": "\n\n".join(filter(None, [*blocks, note]))}]


def _schema(name: str) -> dict[str, Any]:
    required = [key for key, kind in PARAMETERS[name].items() if kind["type"] == "string"]
    parameters = {"type": "object", "properties": PARAMETERS[name], "required": required}
    return {"type": "function", "function": {"name": name, "description": TOOLS[name][1], "parameters": parameters}}


class NativeProtocol:
    schemas: list[dict[str, Any]] | None = [_schema(name) for name in PARAMETERS]  # noqa: RUF012

    def read(self, text: str, native_calls: Sequence[Mapping[str, Any]]) -> Turn:
        found = [replace(_call(call), id=str(call.get("id") or "")) for call in native_calls]
        if not found and (found := _written_calls(text)[0]):
            text = text.partition("<tool_call>")[0] if "<tool_call>" in text else ""
        calls = [replace(call, id=call.id or f"call{n:05d}") for n, call in enumerate(found[:MAX_CALLS])]
        message: Message = {"role": "assistant", "content": text[:MAX_REPLAYED_TEXT] or (None if calls else "(empty)")}
        if calls:
            message["tool_calls"] = [_replayed(call) for call in calls]
        return Turn(message, calls, _excess(found), 0 if native_calls else len(calls))

    def answer(self, calls: Sequence[Call], results: Sequence[str], note: str) -> list[Message]:
        messages = [{"role": "tool", "tool_call_id": c.id, "content": r} for c, r in zip(calls, results, strict=True)]
        return messages + [{"role": "user", "content": note}] * bool(note)


def _replayed(call: Call) -> dict[str, Any]:
    """Servers refuse a history whose calls have an odd name, or arguments that are no JSON object."""
    arguments = json.dumps(call.arguments if isinstance(call.arguments, dict) else {})
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unknown"
    function = {"name": name, "arguments": arguments if len(arguments) <= MAX_REPLAYED_CALL else "{}"}
    return {"id": call.id, "type": "function", "function": function}


PROTOCOLS: dict[str, ToolProtocol] = {"text": TextProtocol(), "native": NativeProtocol()}
