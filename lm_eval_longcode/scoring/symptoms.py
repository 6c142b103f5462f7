"""Signs in a reply that the fault lies with the budget, the tokenizer or the server, and not with the model."""

from __future__ import annotations

import re

from lm_eval_longcode.scoring.replies import MAX_REPLY_CHARACTERS, final_text

_LONGEST_TOKEN = 20  # characters
_MIN_REPEATS = 12
_TOKEN = re.compile(r"<\|\w+\|>|\w+|\S")


def has_byte_marks(text: str) -> bool:
    """Return whether a byte-level tokenizer's marks stand for the white space. Code about tokenizers has both."""
    return text.count("Ġ") + text.count("Ċ") > text.count(" ") + text.count("\n")


def is_repeated(text: str) -> bool:
    """Return whether the second half of a text is one character or token, over and over."""
    half = text[len(text) // 2 :]
    for period in range(1, min(_LONGEST_TOKEN, len(half) // _MIN_REPEATS) + 1):
        if half[0] == half[period] and half.startswith(half[period:]):
            return len(set(_TOKEN.findall(half[-4 * period :])[1:-1])) <= 1
    return False


def holds_no_answer(text: str, reasoning: str) -> bool:
    """Return whether a reply is empty apart from any reasoning, and neither repeated output nor too large to read."""
    if is_repeated(text or reasoning) or len(text) > MAX_REPLY_CHARACTERS:
        return False
    return not final_text(text).strip()
