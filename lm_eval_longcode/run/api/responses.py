"""One pure function, `classify`, says what to do with a server's response.

Words that it has never seen fall to safe defaults: another try for a 5xx, and this sample's `error` for a 4xx.
Neither is cached or scored. Only evidence makes a `too_long`, since that is cached and ends an episode early.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.run.api.bodies import ending_of, read_reply
from lm_eval_longcode.run.api.streams import is_stream, join_stream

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
