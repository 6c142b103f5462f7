"""Reads what a model server sends back: a reply, a refusal of one sample, or a fault."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from lm_eval_longcode.core.exchange import NativeCall, Reply

Ending = Literal["finished", "cut_off", "filtered", "malformed_call", "aborted"]
# The first that matches a finish reason holds. A reason that none matches is taken for the provider's failure.
_ENDINGS: tuple[tuple[Ending, str], ...] = (
    ("malformed_call", r"malformed|unexpected_tool|schema_enforcement"),
    ("filtered", r"filter|safety|refusal|recitation|block|prohibited|spii|guardrail|sensitive|moderat"),
    ("aborted", r"error|abort|fail|cancel|incomplete|unfinished|unspecified|time"),
    ("cut_off", r"length|max.*tok|token.*limit|^limit$|context|truncat"),
    ("finished", r"stop|eo[st]|(^|_)end|complete|finish|done|normal|tool|function|repetition"),
)
REASONING_FIELDS = ("reasoning_content", "reasoning")
# Providers want these back with a turn that called tools: its reasoning, or a signature of it.
REPLAYED_MESSAGE_FIELDS = (*REASONING_FIELDS, "reasoning_details", "thinking_blocks", "extra_content")
_REPLAYED_CALL_FIELDS = ("extra_content", "provider_specific_fields", "thought_signature")


class ModelCard(NamedTuple):
    """What a `/models` listing tells of a model."""

    window: int | None = None
    owner: str | None = None
    trained_window: int | None = None


def read_reply(body: Any) -> Reply:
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
        finish_reason=str(finish_reason) if finish_reason else None,
        usage=_read_usage(body.get("usage") or {}),
        tool_calls=[_read_call(call) for call in message.get("tool_calls") or ()],
        replay={key: message[key] for key in REPLAYED_MESSAGE_FIELDS if message.get(key) is not None},
        reasoning=_encodable(reasoning),
        model=_encodable(body["model"]) if isinstance(body.get("model"), str) else None,
    )


def ending_of(reply: Reply, budget: int) -> Ending:
    """Tell how a reply ended, from a finish reason in any provider's words."""
    if reply.finish_reason is not None:
        for ending, words in _ENDINGS:
            if re.search(words, reply.finish_reason, re.IGNORECASE):
                return ending
    if reply.usage.get("completion_tokens", 0) >= budget:
        return "cut_off"
    if reply.finish_reason is None and (reply.text.strip() or reply.tool_calls):
        return "finished"
    return "aborted"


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
        return next((counts[key] for key in keys if isinstance(counts.get(key), int) and counts[key] > 0), 0)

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


def read_model_card(listing: Any, model: str | None) -> ModelCard:
    """Find the model in a `/models` listing. A server that lists one model serves it under any name."""
    listed = listing.get("data") if isinstance(listing, dict) else None
    cards = [card for card in listed if isinstance(card, dict)] if isinstance(listed, list) else []
    if len(cards) != 1:
        cards = [card for card in cards if card.get("id") == model]
    if not cards:
        return ModelCard()
    facts = cards[0] | (cards[0]["meta"] if isinstance(cards[0].get("meta"), dict) else {})
    windows = [facts.get(key) for key in ("max_model_len", "context_length", "context_window", "n_ctx")]
    window = next((window for window in windows if isinstance(window, int) and window > 0), None)
    trained = facts.get("n_ctx_train")  # llama.cpp's
    return ModelCard(window, facts.get("owned_by"), trained if isinstance(trained, int) else None)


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


Action = Literal[
    "accept",
    "retry",
    "wait",  # a rate limit
    "crowded",  # requests that overlap ran the server out of room
    "refused_field",
    "too_long",
    "filtered",
    "error",
    "wrong_key",
    "no_credit",
    "wrong_model",
    "needs_responses_api",
]
BUDGET_FIELDS = ("max_tokens", "max_completion_tokens")
_MESSAGE_CHARACTERS = 600  # What comes later is likely an echo of the prompt.
_MIN_WINDOW = 1000


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_TOO_LONG = _words(
    r"context[_ ](length|window|size|limit)|maximum model length|max_model_len|(prompt|input) is too long|"
    r"exceeds the maximum number of tokens|string_above_max_length|reduce the length of the messages"
)
_PROMPT = _words(r"\b(inputs?(?! (validation|should))|prompt|messages|sequence|conversation)(\b|_)")
_SIZE = _words(r"token|length|character")
_EXCESS = _words(r"exceed|too (long|large|many)|must (be|have) (<|less|at most)|(long|great|larg)er than|maximum")
_CROWDED = _words(r"context size has been exceeded|kv.cache|\bslots?\b|out of memory")
_PASSING = _words(r"try again (later|in\b)|retry (later|shortly|after)|temporar|overloaded|\bbusy\b|at capacity")
_RATE_LIMIT = _words(r"rate.?limit|too many requests|per.min(ute)?\b|\b[TR]PM\b|throttl")
_NO_CREDIT = _words(
    r"insufficient[_ ](quota|balance|funds|credit)|credit balance|out of credit|billing_hard_limit|"
    r"spend(ing)? limit|API usage limits"
)
_WRONG_KEY = _words(r"(invalid|incorrect)[_ ]api[_ ]key|api key not valid|permission_error")
_WRONG_MODEL = _words(r"model_not_found|(invalid|unknown|no such) model|model\b[^.]{0,100}?(does not exist|not found)")
_FILTER = _words(r"content[_ ]?(filter|policy|management)|flagged|data_inspection|safety (system|filter)")
_MALFORMED_CALL = _words(
    r"tool_use_failed|malformed_function_call|tool call validation failed|"
    r"(failed to|error|unable to|could not) pars(e|ing) (the )?(tool|function).?call"
)
_OUTPUT_LIMIT = _words(r"(max_\w*tokens|output( token)? limit) (was|were|has been|is) (reached|hit|exhausted)")
_UNKNOWN_FIELD = _words(r"not (supported|permitted|allowed)|unsupported|unknown|unrecogni|unexpected|deprecated")


class Response(NamedTuple):
    status: int
    text: str
    retry_after: float | None = None  # seconds


class Sent(NamedTuple):
    """What is known of the request, and of the run so far."""

    tokens: int  # an estimate for the prompt
    budget: int
    optional_fields: Sequence[str] = ()  # those that it holds, and that the server has not yet accepted
    longest_answered: int = 0  # tokens and budget, by the same estimate; 0 before the server's first reply


class Verdict(NamedTuple):
    action: Action
    reply: Reply = Reply()  # of `accept`
    field: str = ""  # of `refused_field`
    tokens: Sequence[int] = ()  # of `accept`, from a server's tokenizer


def classify(response: Response, sent: Sent) -> Verdict:
    """Say what to do with a response. An error inside a 200 is sorted as if its code were the status."""
    try:
        body = join_stream(response.text) if is_stream(response.text) else json.loads(response.text)
    except (ValueError, RecursionError):
        body = None
    if isinstance(body, list) and len(body) == 1:  # Gemini wraps its errors.
        body = body[0]
    if not 200 <= response.status < 300:
        return _classify_error(response.status, _error_message(body) or response.text[:_MESSAGE_CHARACTERS], sent)
    if isinstance(body, dict) and (body.get("error") or body.get("object") == "error"):
        message = _error_message(body)
        return _classify_error(_inner_status(body, message), message, sent)
    try:
        return classify_reply(read_reply(body), sent.budget)
    except (LookupError, TypeError, AttributeError):
        return Verdict("retry")


def classify_reply(reply: Reply, budget: int) -> Verdict:
    ending = ending_of(reply, budget)
    if ending == "aborted":
        return Verdict("retry")
    if ending == "filtered":
        return Verdict("filtered")
    if ending == "cut_off":
        return Verdict("accept", replace(reply, finish_reason="length"))
    if ending == "malformed_call":
        return Verdict("accept", replace(reply, malformed_call=True, tool_calls=[]))
    return Verdict("accept", reply)


def _classify_error(status: int, message: str, sent: Sent) -> Verdict:
    # Once the server has answered, words about a key or a model are more likely an echo of the prompt.
    is_early_refusal = status < 500 and not sent.longest_answered
    if status == 402 or (status < 500 and _NO_CREDIT.search(message)):
        return Verdict("no_credit")
    if status == 401 or (is_early_refusal and _WRONG_KEY.search(message)):
        return Verdict("wrong_key")
    if status == 429 or (_RATE_LIMIT.search(message) and not _TOO_LONG.search(message)):
        return Verdict("error" if _exceeds_rate_limit_alone(message) else "wait")
    if _MALFORMED_CALL.search(message):
        return Verdict("accept", Reply(finish_reason="malformed_call", malformed_call=True))
    if status < 500 and _OUTPUT_LIMIT.search(message):
        return Verdict("accept", Reply(finish_reason="length"))
    if status == 400 and "tools" in message and "/v1/responses" in message:
        return Verdict("needs_responses_api")
    if _CROWDED.search(message) and (status >= 500 or not _numbers(message)):
        return Verdict("crowded")
    if _says_too_long(status, message, sent):
        # A server that has answered a much longer prompt is short of room only for now.
        is_contradicted = sent.longest_answered > 2 * (sent.tokens + sent.budget)
        return Verdict("crowded" if is_contradicted and (status >= 500 or not _numbers(message)) else "too_long")
    if status >= 500 or status in (408, 409, 425) or _PASSING.search(message):
        return Verdict("crowded" if _TOO_LONG.search(message) else "retry")
    if _FILTER.search(message):
        return Verdict("filtered")
    if field := _refused_field(message, sent.optional_fields):
        return Verdict("refused_field", field=field)
    if is_early_refusal and (status in (404, 405) or _WRONG_MODEL.search(message)):
        return Verdict("wrong_model")
    return Verdict("retry" if status == 404 else "error")


def _says_too_long(status: int, message: str, sent: Sent) -> bool:
    numbers = _numbers(message)
    names_prompt = _PROMPT.search(message) is not None
    if re.search(r"max_\w*tokens", message) and not names_prompt and max(numbers, default=0) <= sent.budget:
        return False  # The budget alone is too large.
    if _PASSING.search(message) and not numbers:
        return False
    # Two numbers of which the larger could be this prompt's size: a limit, and what went over it.
    sizes = [number for number in numbers if number != sent.budget]
    compares_size = bool(_SIZE.search(message)) and any(
        min(sizes) < size and 0.5 * sent.tokens <= size <= 2.5 * sent.tokens + sent.budget for size in sizes
    )
    if status >= 500:
        return compares_size and bool(_TOO_LONG.search(message))
    describes_excess = names_prompt and _SIZE.search(message) and _EXCESS.search(message)
    if describes_excess and (numbers or "token" in message.lower()):
        return True
    return status == 413 or compares_size or bool(_TOO_LONG.search(message))


def _exceeds_rate_limit_alone(message: str) -> bool:
    """Tell whether one request is above the limit for a whole minute, so that no wait helps."""
    amounts = re.search(r"limit:? (\d+).*requested:? ~?(\d+)", message.replace(",", ""), re.IGNORECASE)
    return int(amounts[2]) > int(amounts[1]) if amounts else "request too large" in message.lower()


def _refused_field(message: str, fields: Sequence[str]) -> str:
    """Return the first of the fields that the message names. A budget that is only too large is not refused."""
    positions = {}
    for field in fields:
        # `stop` is a common word too, so it counts only where it is quoted or called unknown.
        named = re.search(rf"(?<![a-z_]){re.escape(field)}(?![a-z_])", message, re.IGNORECASE)
        needs_more = field in (*BUDGET_FIELDS, "stop") and not re.search(r"['\"`]stop['\"`]", message)
        if named and (not needs_more or _UNKNOWN_FIELD.search(message)):
            positions[field] = named.start()
    return min(positions, key=positions.__getitem__, default="")


def _numbers(message: str) -> list[int]:
    """Return the numbers that are large enough to be a window or a prompt's size."""
    written = re.findall(r"(?<![\w.-])(?:\d{1,3}(?:,\d{3})+|\d{1,9})(?![\w-])", message)
    return [number for number in (int(text.replace(",", "")) for text in written) if number >= _MIN_WINDOW]


def _error_message(body: Any, depth: int = 0) -> str:
    """Return an error's own words and codes, without the fields in which servers echo the request."""
    if isinstance(body, str):
        return body[:_MESSAGE_CHARACTERS]
    if depth > 4 or not isinstance(body, (dict, list)):
        return ""
    keys = ("error", "errors", "detail", "param", "loc", "message", "msg", "code", "type", "metadata", "raw")
    parts = body[:5] if isinstance(body, list) else [body.get(key) for key in keys]
    return " ".join(filter(None, (_error_message(part, depth + 1) for part in parts)))


def _inner_status(body: dict[str, Any], message: str) -> int:
    error = body["error"] if isinstance(body.get("error"), dict) else body
    for key in ("code", "status", "status_code"):
        if re.fullmatch(r"[45]\d\d", str(error.get(key))):
            return int(error[key])
    is_refusal = any(words.search(message) for words in (_TOO_LONG, _FILTER, _NO_CREDIT))
    return 400 if is_refusal or "invalid_request" in message else 500
