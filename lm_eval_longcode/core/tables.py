"""Tables as Markdown and CSV. Cells may hold any text, and stay text."""

import csv
import html
import io
import re
from collections.abc import Sequence

from tabulate import tabulate

Rows = Sequence[Sequence[str]]
_NUMBER = re.compile(r"[-+]?\d[\d.]*(e[-+]?\d+)?")


def one_line(cell: str) -> str:
    """Return a cell without line breaks and control characters."""
    if not cell.isprintable():
        cell = "".join(char if char.isprintable() else " " for char in cell)
    return " ".join(cell.split())


def markdown(header: Sequence[str], rows: Rows) -> str:
    def escaped(cell: str) -> str:
        return re.sub(r"([|\\`*]|\](?=\())", r"\\\1", html.escape(one_line(cell), quote=False))

    titles, *cells = ([escaped(cell) for cell in row] for row in (header, *rows))
    return tabulate(cells, titles, tablefmt="github", disable_numparse=True) + "\n"


def inert(cell: str) -> str:
    """Return a cell for CSV. One that a spreadsheet would run as a formula gets a leading apostrophe."""
    cell = one_line(cell)
    is_formula = cell.startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def as_csv(header: Sequence[str], rows: Rows) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows([inert(cell) for cell in row] for row in (header, *rows))
    return out.getvalue()
