"""How files and documentation pages are laid out in a context, and how they are read back."""

from __future__ import annotations

import re

SEPARATOR = "\n\n"
_FILE = re.compile(r"^File: (.+)\n(`{3,})python\n", re.MULTILINE)
_PAGE = re.compile(r"^\[(\d+)\] (.*)\n<BEGIN>\n((?s:.*?))\n<END>$", re.MULTILINE)


def fenced(text: str, language: str = "python") -> str:
    """A code block whose fence is longer than any run of backticks inside."""
    fence = "`" * max(3, max(map(len, re.findall(r"```+", text)), default=0) + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def file_block(path: str, text: str) -> str:
    return f"File: {path}\n{fenced(text)}"


def page_block(number: int, title: str, text: str) -> str:
    return f"[{number}] {title}\n<BEGIN>\n{text}\n<END>"


def split_files(context: str) -> list[tuple[str, str]]:
    """The path and the text of each file in a code context."""
    files, position = [], 0
    while header := _FILE.search(context, position):
        position = context.find(f"\n{header[2]}", header.end())
        if position < 0:
            break
        files.append((header[1], context[header.end() : position]))
    return files


def split_pages(context: str) -> list[tuple[int, str, str]]:
    """The number, the title and the text of each page in a documentation context."""
    return [(int(number), title, text) for number, title, text in _PAGE.findall(context)]
