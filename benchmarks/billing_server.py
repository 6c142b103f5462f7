"""A chat server on loopback that bills input by the documented cache rules of Anthropic and of GPT-5.6 and later.

Both cache a prefix of 1,024 tokens or more that ends at a breakpoint, and take at most four breakpoints. Anthropic
has only those that `cache_control` marks, and looks for an earlier entry up to 20 blocks before each. OpenAI also
sets one at the last message, unless the mode is `explicit`, and keeps each `prompt_cache_key` apart. An entry can be
read once its request is answered. Nothing expires here.
"""

from __future__ import annotations

import itertools
import json
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tests.support.http import Response, Server

WRITE_PRICE, READ_PRICE = 1.25, 0.1
MIN_TOKENS = 1024
MAX_BREAKPOINTS = 4
LOOKBACK = 20


class Block(NamedTuple):
    role: str
    text: str
    is_marked: bool


def read_blocks(messages: Sequence[dict[str, Any]], mark: str) -> list[Block]:
    blocks = []
    for message in messages:
        content = message["content"] or ""
        parts = [{"text": content}] if isinstance(content, str) else content
        blocks += [Block(message["role"], part["text"], mark in part) for part in parts]
    return blocks


def prefix_hashes(blocks: Sequence[Block], cache_key: str | None) -> list[int]:
    """Return, for each block, the hash of the prefix that ends with it."""
    hashes = [hash(cache_key)]
    for block in blocks:
        hashes.append(hash((hashes[-1], block.role, block.text)))
    return hashes[1:]


class BillingServer(Server):
    """`answer` gives the reply to a request's blocks, and `count` the tokens of each block."""

    def __init__(
        self, answer: Callable[[Sequence[Block]], str], count: Callable[[Sequence[Block]], Sequence[int]]
    ) -> None:
        super().__init__()
        self._answer = answer
        self._count = count
        self._entries: set[int] = set()
        self._sent: set[int] = set()
        self._lock = threading.Lock()
        self.tokens: Counter[str] = Counter()  # plain, written and read
        self.repeated_tokens = 0  # of the prefixes that an earlier request had: the most that any cache could serve

    def respond(self, method: str, path: str, headers: object, body: bytes) -> Response:
        if method != "POST":
            return Response({}, 404)
        return Response(self._bill(json.loads(body), is_anthropic=path.endswith("/messages")))

    @property
    def bill(self) -> float:
        """The input bill, in tokens at the plain price."""
        return self.tokens["plain"] + WRITE_PRICE * self.tokens["written"] + READ_PRICE * self.tokens["read"]

    def _bill(self, payload: dict[str, Any], is_anthropic: bool) -> dict[str, Any]:
        blocks = read_blocks(payload["messages"], "cache_control" if is_anthropic else "prompt_cache_breakpoint")
        ends = list(itertools.accumulate(self._count(blocks)))
        prefixes = prefix_hashes(blocks, payload.get("prompt_cache_key"))
        breakpoints = [number for number, block in enumerate(blocks) if block.is_marked]
        readable = set(breakpoints)
        if is_anthropic:
            readable = {number for point in breakpoints for number in range(max(0, point - LOOKBACK), point + 1)}
        elif payload.get("prompt_cache_options", {}).get("mode") != "explicit":
            breakpoints.append(len(blocks) - 1)
            readable = set(range(len(blocks)))
        writable = [number for number in breakpoints[-MAX_BREAKPOINTS:] if ends[number] >= MIN_TOKENS]
        read = max((ends[number] for number in readable if prefixes[number] in self._entries), default=0)
        written = max([read, *(ends[number] for number in writable)]) - read
        plain = ends[-1] - read - written
        text = self._answer(blocks)
        with self._lock:
            self.repeated_tokens += max(
                (end for end, key in zip(ends, prefixes, strict=True) if key in self._sent), default=0
            )
            self._sent.update(prefixes)
            self._entries.update(prefixes[number] for number in writable)
            self.tokens.update(plain=plain, written=written, read=read)
        if is_anthropic:
            usage = {"input_tokens": plain, "cache_creation_input_tokens": written, "cache_read_input_tokens": read}
            return {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn", "usage": usage}
        details = {"cached_tokens": read, "cache_write_tokens": written}
        return {
            "choices": [{"index": 0, "message": {"content": text}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": ends[-1], "prompt_tokens_details": details},
        }
