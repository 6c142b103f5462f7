"""Reads one response of a model server, whole, streamed or stored: a reply, a refusal of one sample, or a fault."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import httpx2

from lm_eval_longcode.backends.base import MIN_TOKEN_RATIO
from lm_eval_longcode.core.exchange import NativeCall, Reply, Request, too_long
from lm_eval_longcode.core.secrets import MASK, masked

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


# `crowded` is a server that overlapping requests ran out of room, and `unfinished` one that gave up on a reply.
Kind = Literal[
    "reply", "cut_off", "malformed_call", "filtered", "too_long", "error", "unfinished", "fault", "rate_limit",
    "crowded", "wrong_key", "wrong_model", "no_credit", "needs_responses_api",
]  # fmt: skip

# The first that matches a finish reason holds. A reason that none matches is taken for the provider's failure.
_FINISH_REASONS: dict[Kind, str] = {
    "malformed_call": r"malformed|unexpected_tool|schema_enforcement",
    "filtered": r"filter|safety|refusal|recitation|block|prohibited|spii|guardrail|sensitive|moderat",
    "unfinished": r"error|abort|fail|cancel|incomplete|unfinished|unsuccess|unspecified|time",
    "cut_off": r"length|max.*tok|token.*limit|^limit$|context|truncat",
    "reply": r"stop|eo[st]|(^|_)end|complete|finish|done|succe|^ok$|normal|tool|function|repetition",
}
# The codes and messages of errors that we know. Of an error that none matches, only the status counts.
_KNOWN_ERRORS: dict[Kind, tuple[str, ...]] = {
    "no_credit": (
        r"insufficient[_ ](quota|balance|funds|credit)|billing_hard_limit",
        r"credit balance|out of credit|spend(ing)? limit|API usage limits",
    ),
    "too_long": (
        r"context_length_exceeded|exceed_context_size_error|string_above_max_length|ContextWindowExceeded",
        r"(context|maximum prompt) length is \d|\d maximum context length",  # OpenAI, vLLM, SGLang, xAI, Mistral
        r"(exceeds?|(longer|greater) than) (the )?(model's |available |max\w* )?context (window|length|size|limit)",
        r"longer than the maximum model length|input length \(\d+ tokens\) exceeds",  # vLLM, SGLang
        r"(prompt|input) is too long|input token count.{0,20} exceeds the maximum",  # Anthropic, Bedrock, Gemini
        r"`inputs` (tokens \+ `max_new_tokens` must be|must have less than)",  # TGI, Together
        r"reduce the length of the messages|exceeded model token limit",  # Groq, Cerebras, Moonshot
        r"range of input length should be|context window exceeds limit|prompt exceeds max length",  # Qwen, MiniMax, GLM
    ),
    "rate_limit": (r"rate.?limit|too many requests|per.min(ute)?\b|\b[TR]PM\b|throttl",),
    "malformed_call": (
        r"tool_use_failed|malformed_function_call|tool call validation failed",
        r"(failed to|error|unable to|could not) pars(e|ing) (the )?(tool|function).?call",
    ),
    "cut_off": (r"(max_\w*tokens|output( token)? limit) (was|has been) reached",),  # OpenAI
    "needs_responses_api": (r"(tools|only supported in).*v1/responses",),
    "crowded": (r"context size has been exceeded|kv.cache|out of memory",),
    "fault": (r"try again (later|in\b)|temporarily|overloaded",),
    "filtered": (r"content[_ ]?(filter|policy|management)|flagged|data_inspection|safety (system|filter)",),
    "wrong_key": (r"(invalid|incorrect)[_ ]api[_ ]key|api key not valid|permission_error",),
    "wrong_model": (r"model_not_found|(invalid|unknown|no such) model|model\b[^.]{0,100}?(does not exist|not found)",),
}
_STATUSES: dict[int, Kind] = {401: "wrong_key", 402: "no_credit", 404: "wrong_model", 405: "wrong_model"}
_STATUSES |= {408: "fault", 409: "fault", 413: "too_long", 425: "fault", 429: "rate_limit"}
_MESSAGE_CHARACTERS = 600  # What comes later is likely an echo of the prompt.

REASONING_FIELDS = ("reasoning_content", "reasoning")
# Providers want these back with a turn that called tools: its reasoning, or a signature of it.
REPLAYED_FIELDS = (*REASONING_FIELDS, "reasoning_details", "thinking_blocks", "extra_content")
_REPLAYED_CALL_FIELDS = ("extra_content", "provider_specific_fields", "thought_signature")

MIN_WINDOW = 1024  # no server cuts a prompt to fewer tokens
IMPOSSIBLE_CHARACTERS_PER_TOKEN = 7  # no tokenizer packs a whole prompt so well


class Verdict(NamedTuple):
    kind: Kind
    reply: Reply  # what the sample gets, if no other try is made
    status: int = 200
    body: Any = None


def read_stored(status: int, body: Any, request: Request, window: int | None) -> Reply:
    """Return the final reply or failure of a stored response, whose body is decoded JSON or text."""
    return check_prompt(request, sort_response(status, body, request.max_tokens).reply, window)


def sort_response(status: int, body: Any, budget: int, secrets: Sequence[str] = ()) -> Verdict:
    """Tell what a response is. An error inside a 200 is sorted as if its code were the status."""
    if isinstance(body, list) and len(body) == 1:  # Gemini wraps its errors.
        body = body[0]
    is_error = isinstance(body, dict) and (body.get("error") or body.get("object") == "error")
    if status < 300 and not is_error:
        try:
            return sort_reply(_read_reply(body), budget)._replace(body=body)
        except (LookupError, TypeError, AttributeError):
            return Verdict("fault", Reply(failure="error", detail="The response holds no reply."), status, body)
    message = _error_message(body) or json.dumps(body)[:_MESSAGE_CHARACTERS]
    status = _inner_status(body, message) if status < 300 else status
    for secret in secrets:
        message = message.replace(secret, MASK)
    detail = f"HTTP {status}: {masked(' '.join(_encodable(message).split()))[:400]}"
    kind = _kind_of_error(status, message)
    return Verdict(kind, _ended(kind, Reply(), detail), status, body)


def sort_reply(reply: Reply, budget: int) -> Verdict:
    """Tell how a reply ended, from a finish reason in any provider's words."""
    reason, is_empty = reply.finish_reason or "", not (reply.text.strip() or reply.tool_calls)
    kind = next((kind for kind, words in _FINISH_REASONS.items() if re.search(words, reason, re.IGNORECASE)), None)
    if reply.usage.get("completion_tokens", 0) >= budget and (
        kind is None or (kind in ("reply", "unfinished") and is_empty)
    ):
        kind = "cut_off"
    kind = kind or ("unfinished" if reason or is_empty else "reply")
    return Verdict(kind, _ended(kind, reply, f"The server ended the reply with the finish reason {reason[:80]!r}."))


def _ended(kind: Kind, reply: Reply, detail: str) -> Reply:
    if kind == "reply":
        return reply
    if kind == "cut_off":
        return replace(reply, finish_reason="length")
    if kind == "malformed_call":
        return replace(reply, finish_reason=reply.finish_reason or kind, malformed_call=True, tool_calls=[])
    if kind == "filtered":
        detail = f"The content filter withheld the reply. {detail}"
        return Reply(failure="error", detail=detail, filtered=True, usage=reply.usage)
    return Reply(failure="too_long" if kind == "too_long" else "error", detail=detail, usage=reply.usage)


def _kind_of_error(status: int, message: str) -> Kind:
    known = next((kind for kind, texts in _KNOWN_ERRORS.items() if re.search("|".join(texts), message, re.I)), None)
    if status >= 500:  # A server in trouble may quote anything.
        return known if known in ("too_long", "rate_limit", "malformed_call", "crowded") else "fault"
    kind = known if known == "no_credit" or status not in (401, 402, 429) else None
    kind = kind or _STATUSES.get(status, "error")
    if kind == "rate_limit":  # No wait helps a request that is above the limit for a whole minute.
        amounts = re.search(r"limit:? (\d+).*requested:? ~?(\d+)", message.replace(",", ""), re.IGNORECASE)
        return "error" if amounts and float(amounts[2]) > float(amounts[1]) else kind
    return kind


def _error_message(body: Any, depth: int = 0) -> str:
    """Return an error's own words and codes, without the fields in which servers echo the request."""
    if isinstance(body, str):
        return body[:_MESSAGE_CHARACTERS]
    if depth > 4 or not isinstance(body, (dict, list)):
        return ""
    keys = ("error", "errors", "detail", "param", "loc", "code", "type", "message", "msg", "metadata", "raw")
    parts = body[:5] if isinstance(body, list) else [body.get(key) for key in keys]
    return " ".join(filter(None, (_error_message(part, depth + 1) for part in parts)))


def _inner_status(body: dict[str, Any], message: str) -> int:
    error = body["error"] if isinstance(body.get("error"), dict) else body
    for key in ("code", "status", "status_code"):
        if re.fullmatch(r"[45]\d\d", str(error.get(key))):
            return int(error[key])
    return 400 if "invalid_request" in message or _kind_of_error(400, message) in ("filtered", "no_credit") else 500


def _read_reply(body: Any) -> Reply:
    """Read an OpenAI-style or Anthropic body. Raise LookupError, TypeError or AttributeError if it holds no reply."""
    if "choices" in body:
        choice = body["choices"][0]
        message = choice["message"] if "message" in choice else {"content": choice["text"]}
        finish_reason = "error" if choice.get("error") else choice.get("finish_reason")
    else:
        message, finish_reason = {"content": body["content"]}, body.get("stop_reason")
    content = message.get("content") or ""
    reasoning = next((message[key] for key in REASONING_FIELDS if isinstance(message.get(key), str)), "")
    if isinstance(content, list):
        reasoning = reasoning or "".join(_text_of(part["thinking"]) for part in content if part.get("thinking"))
    return Reply(
        text=_encodable(_text_of(content)),
        finish_reason="refusal" if message.get("refusal") else _encodable(str(finish_reason or "")) or None,
        usage=_read_usage(body.get("usage") or {}),
        tool_calls=[_read_call(call) for call in message.get("tool_calls") or ()],
        replay={key: message[key] for key in REPLAYED_FIELDS if message.get(key) is not None},
        reasoning=_encodable(reasoning),
        model=_encodable(body["model"]) if isinstance(body.get("model"), str) else None,
    )


def _text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part.get("type") == "text")


def _encodable(text: str) -> str:
    """Replace lone surrogates, which JSON allows, and which would make the harness lose its whole log of samples."""
    return text.encode(errors="replace").decode()


def _read_call(call: Any) -> NativeCall:
    function = call["function"]
    native: NativeCall = {"id": call.get("id"), "name": function.get("name"), "arguments": function.get("arguments")}
    if replay := {key: call[key] for key in _REPLAYED_CALL_FIELDS if call.get(key)}:
        native["replay"] = replay
    return native


def _read_usage(usage: dict[str, Any]) -> dict[str, int]:
    counts = {**usage}
    for details in ("prompt_tokens_details", "completion_tokens_details", "output_tokens_details"):
        counts = {**counts, **(usage.get(details) or {})}

    def first(*keys: str) -> int:
        """A count may be written 2048, 2048.0 or "2048"."""
        written = (re.fullmatch(r"([1-9]\d{0,11})(\.0*)?", str(counts.get(key))) for key in keys)
        return next((int(count[1]) for count in written if count), 0)

    read = first("cached_tokens", "cache_read_input_tokens", "prompt_cache_hit_tokens")
    written = first("cache_write_tokens", "cache_creation_input_tokens")
    # Anthropic's `input_tokens` leaves out what was read from the cache or written to it, and so do some gateways.
    prompt = first("prompt_tokens")
    if prompt == 0 or prompt < read + written:
        prompt = first("prompt_tokens", "input_tokens") + read + written
    return {
        "prompt_tokens": prompt,
        "completion_tokens": first("completion_tokens", "output_tokens"),
        "cached_tokens": read,
        "cache_write_tokens": written,
        "reasoning_tokens": first("reasoning_tokens", "thinking_tokens"),
    }


def check_prompt(request: Request, reply: Reply, window: int | None) -> Reply:
    """Return the reply with its `truncation_check`, or as `too_long` if its own counts show a prompt that was cut."""
    if reply.failure:
        return reply
    count = reply.usage.get("prompt_tokens", 0)
    is_low = count <= MIN_TOKEN_RATIO * request.rough_tokens
    if reply.truncation_check is None:  # No trial has settled it.
        if is_cut(request, count, reply.sent_tokens):
            return as_cut(request, reply)
        reply = replace(reply, truncation_check="tokens" if reply.sent_tokens else "none" if is_low else "usage")
    # Some servers take a prompt that does not fit, and shorten the budget or cut the prompt.
    counted = reply.sent_tokens or (None if is_low else count)
    if window and (counted or request.rough_tokens) + request.max_tokens > window:
        detail = too_long(request, counted or f"about {request.rough_tokens}", window).detail
        return replace(reply, failure="too_long", detail=detail)
    return reply


def is_cut(request: Request, count: int, sent_tokens: int | None) -> bool:
    """Tell whether no tokenizer could give the whole prompt this count. A tiny one leaves out a cached context."""
    if sent_tokens:
        return MIN_WINDOW <= count < 0.95 * sent_tokens
    fewest = min(MIN_TOKEN_RATIO * request.rough_tokens, request.characters / IMPOSSIBLE_CHARACTERS_PER_TOKEN)
    return MIN_WINDOW <= count < fewest


def as_cut(request: Request, reply: Reply) -> Reply:
    detail = f"The server cut a prompt of about {reply.sent_tokens or request.rough_tokens} tokens"
    detail += f", and counted {reply.usage.get('prompt_tokens', 0)}. Give it a larger window."
    return replace(reply, failure="too_long", detail=detail, prompt_was_cut=True, truncation_check="usage")
