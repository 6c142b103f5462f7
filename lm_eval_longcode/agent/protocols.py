"""The two ways in which tool calls and their results travel: as text, or in an API's own fields."""

import abc
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

from lm_eval_longcode.agent.call_parsing import (
    MAX_REPLAYED_CALL,
    MAX_REPLAYED_TEXT,
    find_written_calls,
    read_call,
    unreadable_call,
)
from lm_eval_longcode.agent.tools import Call
from lm_eval_longcode.agent.wording import AgentRules
from lm_eval_longcode.core.exchange import Message, Reply

_MALFORMED = unreadable_call("the server could not read it")
_EMPTY_REPLY = "(empty)"  # stands in the history for one, since servers refuse an empty message


class Turn(NamedTuple):
    message: Message  # the reply as it goes into the history
    calls: list[Call]
    note: str = ""  # for the model, after the calls' results
    recovered: int = 0  # calls that were not in the protocol's own form


class ToolProtocol(abc.ABC):
    schemas: list[dict[str, Any]] | None = None  # for the request's `tools`

    def __init__(self, rules: AgentRules) -> None:
        self._rules = rules

    @abc.abstractmethod
    def read(self, text: str, reply: Reply) -> Turn:
        """Find the calls of a reply, whose text after any reasoning is `text`."""

    @abc.abstractmethod
    def answer(self, calls: Sequence[Call], results: Sequence[str], note: str) -> list[Message]:
        """Return the messages that carry the results back."""

    def _note_on_excess(self, calls: Sequence[Call]) -> str:
        excess = len(calls) - self._rules.max_calls
        return f"Error: only {self._rules.max_calls} calls run in a turn, so {excess} did not." if excess > 0 else ""


class TextProtocol(ToolProtocol):
    def read(self, text: str, reply: Reply) -> Turn:
        # Some servers lift the tags out of the text even when they were given no tools.
        for lifted in reply.tool_calls:
            text += f"<tool_call>{json.dumps({'name': lifted['name'], 'arguments': lifted['arguments']})}</tool_call>"
        calls, replayed = find_written_calls(text, self._rules)
        if reply.malformed_call and not calls:
            calls = [_MALFORMED]
        message: Message = {"role": "assistant", "content": replayed or _EMPTY_REPLY}
        kept = calls[: self._rules.max_calls]
        return Turn(message, kept, self._note_on_excess(calls), recovered=sum(call.recovered for call in kept))

    def answer(self, calls: Sequence[Call], results: Sequence[str], note: str) -> list[Message]:
        blocks = [self._rules.text_result.format(result=result) for result in results]
        if note:
            blocks.append(note)
        return [{"role": "user", "content": "\n\n".join(blocks)}]


class NativeProtocol(ToolProtocol):
    def __init__(self, rules: AgentRules) -> None:
        super().__init__(rules)
        self.schemas = [tool.schema for tool in rules.tools]

    def read(self, text: str, reply: Reply) -> Turn:
        rules = self._rules
        found = [
            replace(read_call(call), id=str(call.get("id") or ""), replay=call.get("replay", {}))
            for call in reply.tool_calls
        ]
        written = [] if found else find_written_calls(text, rules).calls
        if written:
            found = written
            text = text.partition("<tool_call>")[0] if "<tool_call>" in text else ""
        elif reply.malformed_call and not found:
            found = [_MALFORMED]
        calls = [replace(call, id=call.id or f"call{n:05d}") for n, call in enumerate(found[: rules.max_calls])]
        message: Message = {"role": "assistant", "content": text[:MAX_REPLAYED_TEXT] or _EMPTY_REPLY}
        if calls:
            message["content"] = text[:MAX_REPLAYED_TEXT] or None
            message["tool_calls"] = [_replayed_call(call) for call in calls]
        message = cast(Message, reply.replay | dict(message))
        return Turn(message, calls, self._note_on_excess(found), recovered=len(calls) if written else 0)

    def answer(self, calls: Sequence[Call], results: Sequence[str], note: str) -> list[Message]:
        messages: list[Message] = [
            {"role": "tool", "tool_call_id": call.id, "content": result}
            for call, result in zip(calls, results, strict=True)
        ]
        if note:
            messages.append({"role": "user", "content": note})
        return messages


def _replayed_call(call: Call) -> dict[str, Any]:
    """Servers refuse a history whose calls have an odd name, or arguments that are no JSON object."""
    arguments = json.dumps(call.arguments if isinstance(call.arguments, dict) else {})
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unknown"
    function = {"name": name, "arguments": arguments if len(arguments) <= MAX_REPLAYED_CALL else "{}"}
    return {**call.replay, "id": call.id, "type": "function", "function": function}


PROTOCOLS: dict[str, Callable[[AgentRules], ToolProtocol]] = {"text": TextProtocol, "native": NativeProtocol}
