"""How files and documentation pages are laid out in a context, and how they are read back.

Released recipes depend on exactly what these return.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

SEPARATOR = "\n\n"
_FILE = re.compile(r"^File: (.+)\n(`{3,})\w+\n", re.MULTILINE)
_PAGE = re.compile(r"^\[(\d+)\] (.*)\n<BEGIN>\n((?s:.*?))\n<END>$", re.MULTILINE)


class Page(NamedTuple):
    number: int
    title: str
    text: str


def fenced(text: str, language: str = "python") -> str:
    """Return a code block whose fence is longer than any run of backticks inside."""
    longest_run = max(map(len, re.findall(r"```+", text)), default=2)
    fence = "`" * (longest_run + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def file_block(path: str, text: str, language: str = "python") -> str:
    return f"File: {path}\n{fenced(text, language)}"


def page_block(number: int, title: str, text: str) -> str:
    return f"[{number}] {title}\n<BEGIN>\n{text}\n<END>"


def _find_files(context: str) -> Iterator[tuple[str, int, int]]:
    end = 0
    while header := _FILE.search(context, end):
        end = context.find(f"\n{header[2]}", header.end())
        if end < 0:
            return
        yield header[1], header.end(), end


def split_files(context: str) -> list[tuple[str, str]]:
    """Return the path and the text of each file in a code context."""
    return [(path, context[start:end]) for path, start, end in _find_files(context)]


def split_pages(context: str) -> list[Page]:
    return [Page(int(number), title, text) for number, title, text in _PAGE.findall(context)]


def file_spans(context: str) -> list[tuple[int, int]]:
    """Return the byte range of each file's text in a code context."""
    return _in_bytes(context, [(start, end) for _, start, end in _find_files(context)])


def page_spans(context: str) -> list[tuple[int, int]]:
    """Return the byte range of each page's text in a documentation context."""
    return _in_bytes(context, [page.span(3) for page in _PAGE.finditer(context)])


def _in_bytes(text: str, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    converted = []
    characters = 0
    size = 0
    for start, end in spans:
        first = size + len(text[characters:start].encode())
        characters = end
        size = first + len(text[start:end].encode())
        converted.append((first, size))
    return converted
