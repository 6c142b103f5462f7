"""Reads a logged transcript as turns, in which each tool call stands beside its result."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

from lm_eval_longcode.agent.call_parsing import find_written_calls
from lm_eval_longcode.agent.setup import AgentRules
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.codeladder.tools import LADDER_AGENT

Message = Mapping[str, Any]


class Exchange(NamedTuple):
    call: str
    result: str | None  # None if the call did not run


@dataclass
class LoggedTurn:
    reply: str  # all that the model wrote
    exchanges: list[Exchange] = field(default_factory=list)
    note: str = ""  # what the loop said after the results


def opening(record: Record) -> str:
    """Return the messages that stand before the first reply."""
    texts = []
    for message in record.transcript:
        if message["role"] == "assistant":
            break
        texts.append(message["content"] or "")
    return "\n\n".join(texts)


def read_turns(record: Record) -> list[LoggedTurn]:
    groups: list[list[Message]] = []
    for message in record.transcript:
        if message["role"] == "assistant":
            groups.append([message])
        elif groups:
            groups[-1].append(message)
    turns = []
    for reply, *answers in groups:
        turn = LoggedTurn(reply.get("raw") or reply["content"] or "")
        said = "\n\n".join(answer["content"] or "" for answer in answers if answer["role"] != "tool")
        if reply.get("tool_calls"):
            turn.exchanges, turn.note = _native_exchanges(reply, answers), said
        else:
            turn.exchanges, turn.note = _text_exchanges(record, reply["content"] or "", said)
        turns.append(turn)
    return turns


def count_tool_calls(record: Record) -> int:
    """Return how many tool calls ran. Logs of version 1 do not say, so there the results are counted."""
    if record.tool_calls is not None:
        return record.tool_calls
    return sum(exchange.result is not None for turn in read_turns(record) for exchange in turn.exchanges)


def _native_exchanges(reply: Message, answers: Sequence[Message]) -> list[Exchange]:
    # Results are logged in the order of the calls, whose ids some servers repeat.
    calls = [f"{call['function']['name']}({call['function']['arguments']})" for call in reply["tool_calls"]]
    results = [answer["content"] for answer in answers if answer["role"] == "tool"]
    return [Exchange(call or "", result) for call, result in zip_longest(calls, results)]


def _text_exchanges(record: Record, reply: str, said: str) -> tuple[list[Exchange], str]:
    for rules in _agent_rules(record):
        results, note = _split_results(said, rules.text_result)
        if results:
            calls = [
                f"{call.name}({json.dumps(call.arguments, ensure_ascii=False, default=str)})"
                for call in find_written_calls(reply, rules).calls[: rules.max_calls]
            ]
            exchanges = [Exchange(call or "", result) for call, result in zip_longest(calls, results)]
            return exchanges, note
    return [], said


def _split_results(message: str, template: str) -> tuple[list[str], str]:
    """Return the results that a message of the text protocol begins with, and the rest of it."""
    before, _, after = template.partition("{result}")
    blocks, separator, rest = f"{message}\n\n".rpartition(f"{after}\n\n")
    if not separator or not blocks.startswith(before):
        return [], message
    return blocks.removeprefix(before).split(f"{after}\n\n{before}"), rest.strip()


def _agent_rules(record: Record) -> list[AgentRules]:
    """Return the rules under which the record's suite can have tools. Its results match one of them."""
    return [KINDS[record.kind].suite.wording.agent or LADDER_AGENT]
