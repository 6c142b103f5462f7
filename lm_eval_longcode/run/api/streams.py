"""Joins the server-sent events of a streamed reply into the body that the server would have sent whole."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

_DATA = re.compile(r"(?:^|(?<=\r))data: ?([^\r\n]+)", re.MULTILINE)
# A chunk holds the next piece of these strings. Of any other, it holds the whole.
_PIECES = ("content", "text", "reasoning", "reasoning_content", "thinking", "summary", "arguments")
_BROKEN_OFF = {"error": {"message": "The stream ended before the reply did.", "code": 500}}


def is_stream(text: str) -> bool:
    return re.match(r"\s*(data|event|id|retry|):", text) is not None


def join_stream(text: str) -> Any:
    """Return the body, or the error that interrupted the stream. Raise ValueError if an event is no JSON object."""
    lines = _DATA.findall(text)
    events = [json.loads(line) for line in lines if line.strip() != "[DONE]"]
    return join_events(events, is_complete=len(events) < len(lines))


def join_events(events: Iterable[Any], is_complete: bool = False) -> Any:
    body: dict[str, Any] = {}
    for event in events:
        if not isinstance(event, dict):
            raise ValueError("not an object")
        if event.get("error") or event.get("object") == "error":
            return event
        _merge(body, _from_anthropic(event) if "choices" not in event and "type" in event else event)
    for choice in body.get("choices", ()):
        if "delta" in choice and "text" not in choice:
            choice["message"] = choice.pop("delta")
        is_complete = is_complete or bool(choice.get("finish_reason"))
    return body if is_complete else _BROKEN_OFF


def _from_anthropic(event: dict[str, Any]) -> dict[str, Any]:
    """Return an event of Anthropic's as a chunk in OpenAI's style."""
    if event["type"] == "message_start":
        return {key: event.get("message", {}).get(key) for key in ("model", "usage")}
    part = event.get("delta") or event.get("content_block") or {}
    delta = {"content": part.get("text"), "reasoning": part.get("thinking")}
    choice = {"index": 0, "delta": delta, "finish_reason": part.get("stop_reason")}
    return {"choices": [choice], "usage": event.get("usage")}


def _merge(whole: dict[str, Any], chunk: dict[str, Any]) -> None:
    for key, value in chunk.items():
        old = whole.get(key)
        if key == "content" and list in (type(old), type(value)):  # Mistral mixes strings with lists of parts.
            whole[key] = _as_parts(old) + _as_parts(value)
        elif isinstance(value, dict):
            whole[key] = old if isinstance(old, dict) else {}
            _merge(whole[key], value)
        elif isinstance(value, list):
            whole[key] = old if isinstance(old, list) else []
            _merge_items(whole[key], value, is_choices=key == "choices")
        elif key in _PIECES and isinstance(old, str) and isinstance(value, str):
            whole[key] = old + value
        elif value or (old is None and value is not None):
            whole[key] = value


def _as_parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [{"type": "text", "text": content or ""}]


def _merge_items(whole: list[Any], items: list[Any], is_choices: bool) -> None:
    """An item goes on with the last one that has its index, unless it has another id or type."""
    for item in items:
        earlier = [old for old in whole if is_choices or _continues(old, item)]
        if earlier and isinstance(item, dict):
            _merge(earlier[-1], item)
        elif isinstance(item, dict):
            whole.append({})
            _merge(whole[-1], item)


def _continues(old: dict[str, Any], item: Any) -> bool:
    if not isinstance(item, dict) or item.get("index") != old.get("index"):
        return False
    return all(not item.get(key) or item[key] == old.get(key, item[key]) for key in ("id", "type"))
