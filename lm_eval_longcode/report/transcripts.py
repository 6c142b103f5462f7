"""Reads a logged transcript as turns, in which each tool call stands beside its result."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import pairwise, zip_longest
from typing import NamedTuple

from lm_eval_longcode.agent.call_parsing import find_written_calls
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.codeladder.tools import LADDER_AGENT


class LoggedTurn(NamedTuple):
    reply: str  # all that the model wrote
    exchanges: list[tuple[str, str | None]]  # each call with its result; None if it did not run
    note: str  # what the loop said after the results


def read_turns(record: Record) -> Iterator[LoggedTurn]:
    rules = KINDS[record.kind].suite.wording.agent or LADDER_AGENT
    before, _, after = rules.text_result.partition("{result}")
    starts = [number for number, message in enumerate(record.transcript) if message["role"] == "assistant"]
    for start, end in pairwise([*starts, len(record.transcript)]):
        reply, *answers = record.transcript[start:end]
        note = "\n\n".join(answer["content"] or "" for answer in answers if answer["role"] != "tool")
        # Results are logged in the order of the calls, whose ids some servers repeat.
        calls = [(call["function"]["name"], call["function"]["arguments"]) for call in reply.get("tool_calls") or ()]
        results = [answer["content"] for answer in answers if answer["role"] == "tool"]
        # Under the text protocol, the next message begins with the results.
        blocks, separator, rest = f"{note}\n\n".rpartition(f"{after}\n\n")
        if not calls and separator and blocks.startswith(before):
            results, note = blocks.removeprefix(before).split(f"{after}\n\n{before}"), rest.strip()
            written = find_written_calls(reply["content"] or "", rules).calls[: rules.max_calls]
            calls = [(call.name, json.dumps(call.arguments, ensure_ascii=False, default=str)) for call in written]
        shown = [f"{name}({arguments})" for name, arguments in calls]
        exchanges = [(call or "", result) for call, result in zip_longest(shown, results)]
        yield LoggedTurn(reply.get("raw") or reply["content"] or "", exchanges, note)
