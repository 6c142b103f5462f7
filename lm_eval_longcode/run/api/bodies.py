"""Reads the bodies that model servers send back."""

from __future__ import annotations

import re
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
