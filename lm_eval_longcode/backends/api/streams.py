"""Joins a streamed reply into the body that the server would have sent whole."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

import httpx2

# A chunk holds the next piece of these strings. Of any other, it holds the whole.
_PIECES = ("content", "text", "refusal", "reasoning", "reasoning_content", "thinking", "summary", "arguments")
_BROKEN_OFF = {"error": {"message": "The stream ended before the reply did.", "code": 500}}


def read_body(content: bytes) -> Any:
    """Return a response's JSON, joined if it is a stream, or else its text. Gateways do not always label a stream."""
    text = content.decode("utf-8-sig", errors="replace")
    try:
        if not text.lstrip().startswith(("data:", "event:", "id:", "retry:", ":")):
            return json.loads(text)
        headers, request = {"Content-Type": "text/event-stream"}, httpx2.Request("POST", "/")
        stream = httpx2.EventSource(httpx2.Response(200, headers=headers, text=f"{text}\n\n", request=request), None)
        data = [event.data.strip() for event in stream if event.data.strip()]
        return join_chunks((json.loads(chunk) for chunk in data if chunk != "[DONE]"), "[DONE]" in data)
    except (ValueError, TypeError, AttributeError, RecursionError):
        return text


def join_chunks(chunks: Iterable[dict[str, Any]], is_complete: bool = False) -> dict[str, Any]:
    """Return the body, or the error that interrupted the stream."""
    body: dict[str, Any] = {}
    for chunk in chunks:
        if chunk.get("error") or chunk.get("object") == "error":
            return chunk
        _merge(body, _from_anthropic(chunk) if "choices" not in chunk and "type" in chunk else chunk)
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
            for item in (item for item in value if isinstance(item, dict)):
                earlier = [other for other in whole[key] if key == "choices" or _continues(other, item)]
                if not earlier:
                    whole[key].append({})
                _merge((earlier or whole[key])[-1], item)
        elif key in _PIECES and isinstance(old, str) and isinstance(value, str):
            whole[key] = old + value
        elif value or (old is None and value is not None):
            whole[key] = value


def _as_parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [{"type": "text", "text": content or ""}]


def _continues(old: dict[str, Any], item: dict[str, Any]) -> bool:
    """An item of a list goes on with the last one that has its index, unless it has another id or type."""
    is_alike = all(not item.get(key) or item[key] == old.get(key, item[key]) for key in ("id", "type"))
    return is_alike and item.get("index") == old.get("index")
