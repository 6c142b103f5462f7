"""A table of the report, and how it is written as Markdown, CSV and LaTeX."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lm_eval_longcode.core.tables import as_csv, inert, markdown, one_line
from lm_eval_longcode.report.frame import AVERAGE
from lm_eval_longcode.results.diagnosis import sentences
from lm_eval_longcode.results.statistics import Estimate
from lm_eval_longcode.suites.kind import PERCENT, ScoreUnit

MISSING = "–"
FEW_REPOS = 5
MARKS = {"†": "lacks samples that ended in an error.", "‡": f"rests on fewer than {FEW_REPOS} repositories."}
_MANY_ROWS = 24  # beyond which the page and LaTeX leave out the rows of single tasks

_TEXT_WIDTH, _GAP, _CHARACTER = 455, 6, 4.3  # points; the last is of a digit of 8 points
_ESCAPES = {char: f"\\{char}" for char in "&%$#_{}"}
_ESCAPES |= {"[": "{[}", "]": "{]}", "*": "{*}", "–": "--", "±": r"$\pm$", "†": r"\dag{}", "‡": r"\ddag{}", '"': "''"}
_ESCAPES |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\`{}"}
_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"', "\u030c": "v", "\u0327": "c"}
_FLOAT = r"""\begin{table*}[tp]
\centering
\caption{%s}
\label{%s}
\vspace{4pt}\fontsize{8}{10}\selectfont\setlength{\tabcolsep}{3pt}\def\ragged{\rightskip0pt plus 1fil\relax}
\def\score#1#2{\begin{tabular}[t]{@{}r@{}}#1\\[-2pt]\fontsize{6}{7}\selectfont#2\end{tabular}}
%s\end{table*}
"""


@dataclass
class Score:
    """A cell that holds a mean."""

    estimate: Estimate
    unit: ScoreUnit = PERCENT
    is_best: bool = False
    has_few_repos: bool = False  # where other cells may have many

    @property
    def value(self) -> str:
        return self.unit.write(self.estimate.mean)

    @cached_property
    def interval(self) -> str:
        """Half its width after `±`; or its ends, if it meets a bound and so is lopsided."""
        found, unit = self.estimate, self.unit
        if not found.has_interval:
            return ""
        # The figures as they are shown must stay within the bounds, and "± 0.0" would claim certainty.
        margin = max(10**-unit.digits, float(unit.write(found.margin)))
        low, high = (round(float(self.value) + sign * margin, unit.digits) for sign in (-1, 1))
        if low < unit.lowest * unit.scale or high > unit.highest * unit.scale:
            return f"[{', '.join(map(unit.write, found.interval(unit.lowest, unit.highest)))}]"
        return f"± {margin:.{unit.digits}f}"

    @property
    def marks(self) -> str:
        return ("‡" if self.has_few_repos and self.interval else "") + ("†" if self.estimate.bounds else "")

    @property
    def spread(self) -> str:
        """Its interval and marks. After errors, a share also gets the range in which the full score lies."""
        bounds = self.estimate.bounds if self.unit.highest == 1 else None
        return f"{self.interval} {self.marks}{'–'.join(map(self.unit.write, bounds or ()))}".strip()

    def __str__(self) -> str:
        return sentences(self.value, self.spread, f"(n={self.estimate.n})") if self.estimate.n else MISSING


Cell = str | Score


@dataclass
class Table:
    name: str  # ends the names of its files
    title: str
    note: str  # says how to read it
    header: list[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1  # how many columns at the left name a row

    @cached_property
    def text_rows(self) -> list[list[str]]:
        return [[str(cell) for cell in row] for row in self.rows]

    @cached_property
    def brief(self) -> Table:
        """The table for a reader: without columns that hold nothing, and if it is long, without single tasks."""
        rows, notes = self.rows, [self.note]
        if len(rows) > _MANY_ROWS and "task" in self.header and any(AVERAGE in row for row in rows):
            task = self.header.index("task")
            averaged = {tuple(row[:task]) for row in rows if row[task] == AVERAGE}
            rows = [row for row in rows if row[task] == AVERAGE or tuple(row[:task]) not in averaged]
            notes.append("The CSV has each task.")
        marks = "".join(cell.marks for row in rows for cell in row if isinstance(cell, Score))
        notes += [f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in marks]
        empty = (MISSING, "0.0", "0") if self.name == "failures" else (MISSING,)
        kept = [n for n in range(len(self.header)) if any(str(row[n]) not in empty for row in rows)]
        shown = [[row[n] for n in kept] for row in rows]
        return Table(self.name, self.title, " ".join(notes), [self.header[n] for n in kept], shown, self.labels)

    def files(self, caption: str, label: str) -> dict[str, str]:
        """Return its files, by suffix."""
        rows = self.header, self.text_rows
        return {"md": markdown(*rows), "csv": as_csv(*rows), "tex": _latex(self.brief, caption, label)}


def frame_csv(frame: pd.DataFrame) -> str:
    """Write a frame as CSV, in which no text is taken for a formula."""
    columns = frame.select_dtypes(exclude="number").items()
    texts = {str(name): cells.map({text: inert(text) for text in cells.dropna().unique()}) for name, cells in columns}
    return frame.assign(**texts).to_csv(index=False, float_format="%.12g", lineterminator="\n")


def _latex(table: Table, caption: str, label: str) -> str:
    """Return a float that fits a paper's text width, or several if it is long. It needs booktabs and nothing else."""
    columns = list(zip(*table.rows, strict=True))
    headings = [textwrap.wrap(name.replace("CodeBLEU", "CB"), 9, break_long_words=False) for name in table.header]
    natural = np.array([max(map(_width, (*lines, *cells))) for lines, cells in zip(headings, columns, strict=True)])
    is_text = [any(isinstance(cell, str) and re.search("[A-Za-z]{3}", cell) for cell in cells) for cells in columns]
    rows = [list(map(_cell, row, is_text)) for row in table.rows]
    header = [r"\shortstack[r]{" + r"\\".join(map(_escaped, lines)) + r"\strut}" for lines in headings]
    widths, first = _fitted(natural, is_text), 0
    if any(widths < natural.clip(max=np.maximum(80, natural / 2))):  # Names then get a line above their numbers.
        first = table.labels
        header, widths = ["", *header[first:]], _fitted(natural[first:], is_text[first:])
        line = rf"\multicolumn{{{len(header)}}}{{@{{}}p{{{max(250, 0.85 * sum(widths + _GAP)):.0f}pt}}@{{}}}}"
        rows = [[line + "{" + r" $\cdot$ ".join(row[:first]) + r"} \\", *row[first:]] for row in rows]
    formats = [f"p{{{width:.0f}pt}}" if text else "r" for width, text in zip(widths, is_text[first:], strict=True)]
    frame, size, floats = pd.DataFrame(rows, columns=header), 13 if first else 24, []  # That many rows fit a page.
    for number, start in enumerate(range(0, len(frame), size), 1):
        columns_format = f"@{{}}{'l' if first else ''}{''.join(formats)}@{{}}"
        tabular = frame[start : start + size].to_latex(index=False, column_format=columns_format)
        text, name = (caption, label) if number == 1 else (f"{table.title}, continued.", f"{label}-{number}")
        floats.append(_FLOAT % (_escaped(text), name, tabular))
    # LaTeX can hold back only so many floats.
    return "% Needs \\usepackage{booktabs}.\n" + ("\\clearpage\n" if len(floats) > 2 else "\n").join(floats)


def _fitted(widths: NDArray[np.float64], is_text: Sequence[bool]) -> NDArray[np.float64]:
    """Narrow the widest columns of text until the table fits."""
    tries = (np.where(is_text, widths.clip(max=most), widths) for most in range(_TEXT_WIDTH, 0, -1))
    return next((tried for tried in tries if sum(tried + _GAP) <= _TEXT_WIDTH), np.where(is_text, 0, widths))


def _width(cell: Cell) -> float:
    """Estimate a cell's points. Capitals and some signs are half as wide again as digits."""
    if isinstance(cell, Score):
        return max(1.2 * _width(cell.value), 0.9 * _width(_below(cell)))
    return _CHARACTER * (len(cell) + 0.5 * len(re.findall("[A-Z+%<@mw-]", cell)))


def _below(cell: Score) -> str:
    return re.sub(r"\.0\b(?=[,\]])|[ \[\]]", "", cell.interval).replace(",", "–") + cell.marks


def _cell(cell: Cell, is_text: bool) -> str:
    if isinstance(cell, Score):
        value = rf"\textbf{{{_escaped(cell.value)}}}" if cell.is_best else _escaped(cell.value)
        return rf"\score{{{value}}}{{{_escaped(_below(cell))}}}" if _below(cell) else value
    if not is_text:
        return _escaped(cell)
    # A model's name has few spaces, so it may also break after its punctuation, and within a long stretch of letters.
    words = [re.findall(r"[^/_:=-]{1,9}[/_:=-]*|[/_:=-]+", word) if len(word) > 12 else [word] for word in cell.split()]
    return r"\ragged " + " ".join(r"\allowbreak{}".join(map(_escaped, pieces)) for pieces in words)


def _escaped(text: str) -> str:
    """Return LaTeX that pdflatex sets as this text without any package."""
    text = "".join(map(_escaped_character, re.sub("-(?=-)", "-\0", one_line(text)))).replace("\0", "{}")
    return re.sub(r"(?:^|(?<= )|(?<=\{\[\}))-(?=[\d ])", "$-$", text)


def _escaped_character(char: str) -> str:
    if char.isascii() or char in _ESCAPES:
        return _ESCAPES.get(char, char)
    parts = unicodedata.normalize("NFD", char)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return f"{{[}}U+\\allowbreak{{}}{ord(char):04X}{{]}}\\allowbreak{{}}"
