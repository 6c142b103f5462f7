"""The operations that make a recipe's texts out of source files. Offsets count UTF-8 bytes.

Released recipes depend on exactly what these return.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

Edit = tuple[int, int, str]  # start, end, and the text that takes their place
MASK = "[this function]"


def ordered(edits: Iterable[Sequence[Any]]) -> list[Edit]:
    """The edits in file order, less those that lie inside another."""
    kept: list[Edit] = []
    for start, end, text in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
        if not kept or end > kept[-1][1]:
            kept.append((max(start, kept[-1][1]) if kept else start, end, text))
    return kept


def edited(data: bytes, edits: Iterable[Sequence[Any]], start: int = 0, end: int | None = None) -> str:
    """`data[start:end]`, with the edits that begin in that range."""
    stop = len(data) if end is None else end
    pieces = []
    position = start
    for first, last, text in ordered(edit for edit in edits if start <= edit[0] < stop):
        pieces += [data[position:first].decode(), text]
        position = last
    return "".join(pieces) + data[position:stop].decode()


def dedent(source: str) -> str:
    """Move a definition to column 0."""
    indent = source[: len(source) - len(source.lstrip(" \t"))]
    return "\n".join(line.removeprefix(indent) for line in source.rstrip().split("\n"))


def clean_doc(docstring: str) -> str:
    """Without its common indentation. `inspect.cleandoc` would give other texts on other versions of Python."""
    first, *rest = docstring.removeprefix("\\\n").expandtabs().split("\n")
    margin = min((len(line) - len(line.lstrip()) for line in rest if line.strip()), default=0)
    return "\n".join([first, *(line[margin:] for line in rest)]).strip()


def mask(text: str, name: str) -> str:
    """Hide a function's own name in its description. A name that is a plain word is hidden only as code."""
    word = re.escape(name)
    if name.isalpha() and name.islower():
        return re.sub(rf"(?<=[`.]){word}\b|\b{word}(?=[`(])", MASK, text)
    return re.sub(rf"\b_*{re.escape(name.strip('_'))}_*\b", MASK, text)


def one_line(signature: str) -> str:
    text = " ".join(re.sub(r"(?m)\s#\s.*$", "", signature).split())
    return re.sub(r",? \)", ")", text.replace("( ", "("))
