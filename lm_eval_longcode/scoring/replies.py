"""What every reply needs before it is parsed."""

from __future__ import annotations

import itertools
import re

THOUGHT_START = "<think>"
FENCE = re.compile(r"^[ \t]*(`{3,})[\w+-]*[ \t]*$", re.MULTILINE)
_TAG = r"(?:seed:)?(?:think|thinking|thought|reasoning)"
_OPEN = re.compile(rf"<{_TAG}>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis", re.IGNORECASE)
_CLOSE = re.compile(
    rf"</{_TAG}>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>", re.IGNORECASE
)
_END_OF_TURN = re.compile(r"(?:<\|(?:im_end|endoftext|eot_id|end|return)\|>|<end_of_turn>|</s>)\Z")
_MOST_TAGS = 50


def opens_thought(prompt: str) -> bool:
    """Whether a chat template ended by opening the reasoning block for the model."""
    end = prompt[-40:].rstrip()
    return any(tag.end() == len(end) for tag in _OPEN.finditer(end))


def final_text(reply: str) -> str:
    """The text after any reasoning, with LF line ends. Empty if the reasoning never ended."""
    text = reply.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")
    text = text.encode(errors="replace").decode()  # lone surrogates
    for _ in range(_MOST_TAGS):
        opening, closing = _first_unquoted(_OPEN, text), _first_unquoted(_CLOSE, text)
        if opening and (closing is None or opening.start() < closing.start()):
            if re.search(r"\bdef \w|^#", text[: opening.start()], re.MULTILINE):
                break  # The answer has begun, so the tag is part of copied text.
            closing = closing or _CLOSE.search(text, opening.end())
            if closing is None:
                return "" if text[: opening.start()].strip() == "" else text[: opening.start()]
        if closing is None:
            break
        text = text[closing.end() :]
    end = text.rstrip()
    return (end[:-20] + _END_OF_TURN.sub("", end[-20:])).strip("\n")


def _first_unquoted(tags: re.Pattern[str], text: str) -> re.Match[str] | None:
    """Code about language models holds these tags in strings and comments, and a right answer copies them."""
    position = fences = 0
    for tag in itertools.islice(tags.finditer(text), _MOST_TAGS):
        fences += len(FENCE.findall(text, position, tag.start()))
        position = tag.start()
        line = text[text.rfind("\n", 0, position) + 1 : position]
        in_string = line.count('"') % 2 or line.count("`") % 2 or line.endswith("'")
        in_code = line.startswith((" ", "\t")) and line.strip()
        # A thought may leave a fence open; a tag that starts a line of its own still ends it.
        alone = tags is _CLOSE and not line and text.startswith("\n\n", tag.end())
        if alone or not (in_string or in_code or fences % 2):
            return tag
    return None
