"""How a context's text is made of source files, and read back. Offsets count UTF-8 bytes. None of it may change."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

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
