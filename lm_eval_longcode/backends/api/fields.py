"""Leaves out or renames, for the rest of a run, the request fields that a server refuses by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lm_eval_longcode.backends.api.responses import BUDGET_FIELDS, REPLAYED_MESSAGE_FIELDS

Refused = dict[str, "str | None"]  # each field, and the name that is sent in its place
PROMPT_FIELDS = ("model", "messages", "prompt", "system", "tools")
STREAM_FIELDS = ("stream", "stream_options")


def adapt(payload: Mapping[str, Any], refused: Refused) -> dict[str, Any]:
    """Return the payload as the server takes it."""
    adapted = {}
    for field, value in payload.items():
        name = refused.get(field, field)
        if name is not None:
            adapted[name] = value
    if not adapted.get("stream"):
        adapted.pop("stream_options", None)
    if "messages" in adapted and any(field in refused for field in REPLAYED_MESSAGE_FIELDS):
        unwanted = [field for field in REPLAYED_MESSAGE_FIELDS if field in refused]
        adapted["messages"] = [
            {key: value for key, value in message.items() if key not in unwanted} for message in adapted["messages"]
        ]
    return adapted


def optional_fields(payload: Mapping[str, Any]) -> list[str]:
    """Return the fields of a payload, and of its messages, that a request could do without."""
    messages = payload.get("messages", ())
    replayed = [field for field in REPLAYED_MESSAGE_FIELDS if any(field in message for message in messages)]
    return [field for field in payload if field not in PROMPT_FIELDS] + replayed


def replacement(field: str) -> str | None:
    """Return the other name of the budget, which is never left out. Any other field has none."""
    if field in BUDGET_FIELDS:
        return next(name for name in BUDGET_FIELDS if name != field)
    return None


def describe(field: str, sent_instead: str | None) -> str:
    if sent_instead:
        return f"The server refuses `{field}`, so it is sent as `{sent_instead}`."
    if field == "temperature":
        return "The server refuses `temperature`, so it is left out. Replies are sampled at the provider's default."
    return f"The server refuses `{field}`, so it is left out."
