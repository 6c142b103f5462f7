"""Reads a logged transcript as turns, in which each tool call stands beside its result."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise, zip_longest
from typing import NamedTuple

from lm_eval_longcode.core.record import Record

_CALL = re.compile(r"<tool_call>\s*(.*?)\s*</tool_call>", re.DOTALL)
_RESULTS = re.compile(r"<tool_result>\n(.*)\n</tool_result>", re.DOTALL)
_BETWEEN_RESULTS = "\n</tool_result>\n\n<tool_result>\n"


class LoggedTurn(NamedTuple):
    reply: str  # all that the model wrote
    exchanges: list[tuple[str, str | None]]  # each call with its result; None if it did not run
    note: str  # what the loop said after the results


def read_turns(record: Record) -> Iterator[LoggedTurn]:
    starts = [number for number, message in enumerate(record.transcript) if message["role"] == "assistant"]
    for start, end in pairwise([*starts, len(record.transcript)]):
        reply, *answers = record.transcript[start:end]
        note = "\n\n".join(answer["content"] or "" for answer in answers if answer["role"] != "tool")
        # Results are logged in the order of the calls, whose ids some servers repeat.
        functions = (call["function"] for call in reply.get("tool_calls") or ())
        calls = [f"{function['name']}({function['arguments']})" for function in functions]
        results = [answer["content"] for answer in answers if answer["role"] == "tool"]
        if not calls and (written := _RESULTS.match(note)):  # The text protocol logs a call of any form in its tags.
            calls, results = _CALL.findall(reply["content"] or ""), written[1].split(_BETWEEN_RESULTS)
            calls = calls if len(calls) >= len(results) else []  # One tag held several, so none can be placed.
            note = note[written.end() :].strip()
        exchanges = [(call or "(See what the model wrote.)", result) for call, result in zip_longest(calls, results)]
        yield LoggedTurn(reply.get("raw") or reply["content"] or "", exchanges, note)
