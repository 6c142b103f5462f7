"""The names of the context lengths. Which of them a dataset has, and their reply budgets, belong to its release."""

from __future__ import annotations

import re

from lm_eval_longcode.errors import LongcodeError

WINDOWS = {
    "2k": 2048,
    "4k": 4096,
    "8k": 8192,
    "16k": 16384,
    "32k": 32768,
    "64k": 65536,
    "128k": 131072,
    "256k": 262144,
    "512k": 524288,
    "1m": 1048576,
}
# Of a suite that names no others. The longer ones cost real money, so they run only on request.
DEFAULT_LENGTHS = ("8k", "16k", "32k", "64k", "128k")


def parse_lengths(value: object) -> tuple[str, ...]:
    """Return bucket names, shortest first, from a list or a string. `8K`, `8k` and `8192` are the same."""
    items = value if isinstance(value, (list, tuple)) else [value]
    words = [word for item in items for word in str(item).lower().replace(",", " ").split()]
    if words == ["all"]:
        return tuple(WINDOWS)
    spellings = {
        spelling: name for name, window in WINDOWS.items() for spelling in (name, str(window), f"{window // 1024}k")
    }
    if not words or any(word not in spellings for word in words):
        raise LongcodeError(f"Wrong lengths {value!r}. Choose from: {', '.join(WINDOWS)}, or all.")
    chosen = {spellings[word] for word in words}
    return tuple(name for name in WINDOWS if name in chosen)


def parse_tokens(value: object) -> int:
    """Return a number of tokens that is written as `32768`, `32k` or `1m`."""
    written = re.fullmatch(r"([1-9]\d*)([km]?)", str(value).strip().lower())
    if written is None:
        raise LongcodeError(f"{value!r} is not a number of tokens. Write it as 32768 or 32k.")
    return int(written[1]) * {"": 1, "k": 1024, "m": 1024 * 1024}[written[2]]
