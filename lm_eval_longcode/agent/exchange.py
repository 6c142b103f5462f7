"""What an episode asks of a backend, and what it gets back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Message = dict[str, Any]
CHARACTERS_PER_TOKEN = 5  # on the high side, so that an estimate from it is low


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    max_tokens: int
    decoding: Mapping[str, Any] = field(default_factory=dict)  # the harness's generation kwargs, less the budget
    templated: bool = True
    tools: list[dict[str, Any]] | None = None
    group: str | None = None  # requests of one group begin with the same long text
    unshared: int = 0  # characters at the end of the last message that are this request's own
    known_tokens: int | None = None  # by the dataset's tokenizer

    @property
    def rough_tokens(self) -> int:
        characters = sum(len(message["content"] or "") for message in self.messages)
        return self.known_tokens or characters // CHARACTERS_PER_TOKEN


@dataclass(frozen=True)
class Reply:
    text: str = ""
    finish_reason: str | None = None
    usage: dict[str, int] = field(default_factory=dict)
    tool_calls: list[dict[str, Any]] = field(default_factory=list)  # id, name and arguments
    failure: str | None = None  # too_long or error; `text` is then empty
    detail: str = ""
    window: int | None = None  # the window against which it was found too long
