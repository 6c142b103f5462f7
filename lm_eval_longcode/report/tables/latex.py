"""A table as LaTeX floats that fit a paper's text width. They need the booktabs package, and no other."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from lm_eval_longcode.report.tables.captions import caption
from lm_eval_longcode.report.tables.latex_text import FONT_SIZE, escape, escape_breakable, width
from lm_eval_longcode.report.tables.table import Cell, Score, Table
from lm_eval_longcode.report.wrapping import wrap

TEXT_WIDTH = 455  # points
_PADDINGS = (4, 3, 2)  # points at each side of a column; the first that leaves the labels room is used
_NARROW_LABEL = 100  # points; where labels would get less, the padding gives way
_NARROWEST_LABEL = 60  # points; where labels would get less, the other columns are spread over several tables
_WIDEST_HEADING = 56  # points, for a word that is wider than its column's cells
_LONGEST_UNBROKEN = 34  # points, for a heading of several words
_WIDEST_TITLE = 400  # points, of a line of a group's title
_MAX_LINES = 42  # of a float's body, so that it fits a page with its caption
_MIN_LINES = 10
_CAPTION_LINE = 250  # points of the table's font that take up one of its lines' height in a caption's larger font
_BOLD = 1.16
_SMALL = 0.87
_INTERVAL_FONT = r"\fontsize{6}{7}\selectfont"
_BESIDE = rf"\def\score#1#2{{#1\,{{{_INTERVAL_FONT}#2}}}}"
_BELOW = rf"\def\score#1#2{{\begin{{tabular}}[t]{{@{{}}r@{{}}}}#1\\[-2pt]{_INTERVAL_FONT}#2\end{{tabular}}}}"


class _Layout(NamedTuple):
    widths: dict[int, float]  # of the columns that are shown, by their position in the table
    wrapped: set[int]  # the label columns that are narrower than their text
    padding: int
    is_stacked: bool  # intervals stand below their values


class _Row(NamedTuple):
    group: str  # the run or the pair of runs, where it stands above its rows instead of in a column
    cells: Sequence[Cell]


def latex(table: Table, title: str, label: str) -> str:
    """Return one float; or several, if the table is too wide or too long for a page."""
    pieces = [(layout, rows) for layout in _layouts(table) for rows in _pages(table, layout)]
    floats = []
    for number, (layout, rows) in enumerate(pieces, 1):
        text = caption(table, title) if number == 1 else f"{title} Continued."
        lines = [
            r"\begin{table*}[tp]",
            r"\centering",
            rf"\caption{{{escape_breakable(text, TEXT_WIDTH / 3)}}}",
            rf"\label{{{label if number == 1 else f'{label}-{number}'}}}",
            rf"\vspace{{4pt}}\fontsize{{{FONT_SIZE}}}{{10}}\selectfont\setlength{{\tabcolsep}}{{{layout.padding}pt}}",
            *_tabular(table, layout, rows),
            r"\end{table*}",
        ]
        floats.append("\n".join(lines) + "\n")
    # LaTeX can hold back only so many floats.
    separator = "\\clearpage\n" if len(floats) > 2 else "\n"
    return "% Needs \\usepackage{booktabs}.\n" + separator.join(floats)


def _group_columns(table: Table) -> int:
    """Return how many columns at the left become the titles of groups of rows."""
    return table.label_columns - 1 if table.groups_rows else 0


def _group_title(table: Table, row: Sequence[Cell]) -> str:
    count = _group_columns(table)
    if count == 1:
        return str(row[0])
    return "; ".join(f"{name}: {cell}" for name, cell in zip(table.header[:count], row, strict=False))


def _layouts(table: Table) -> list[_Layout]:
    labels = list(range(_group_columns(table), table.label_columns))
    values = list(range(table.label_columns, len(table.header)))
    beside = _fit(table, labels + values, is_stacked=False)
    if beside and not beside.wrapped:
        return [beside]
    for count in range(1, len(values) + 1):
        size = math.ceil(len(values) / count)
        blocks = [labels + values[start : start + size] for start in range(0, len(values), size)]
        layouts = [layout for block in blocks if (layout := _fit(table, block, is_stacked=True))]
        if len(layouts) == len(blocks):
            return layouts
    raise AssertionError(f"the labels of the table {table.name} leave no room for a column")


def _fit(table: Table, columns: Sequence[int], *, is_stacked: bool) -> _Layout | None:
    """Narrow the widest label columns until the table fits; None if they would become too narrow."""
    natural = {}
    for column in columns:
        heading = width(table.header[column])
        if heading > _LONGEST_UNBROKEN:
            heading = min(_WIDEST_HEADING, max(map(width, table.header[column].split())))
        natural[column] = max(heading, *(_cell_width(row[column], is_stacked) for row in table.rows))
    for padding in _PADDINGS:
        room = TEXT_WIDTH - 2 * padding * (len(columns) - 1)
        narrowest = _NARROWEST_LABEL if padding == _PADDINGS[-1] else _NARROW_LABEL
        for most in range(TEXT_WIDTH, narrowest - 1, -1):
            wrapped = {column for column in columns if column < table.label_columns and natural[column] > most}
            widths = {column: most if column in wrapped else natural[column] for column in columns}
            if sum(widths.values()) <= room:
                return _Layout(widths, wrapped, padding, is_stacked)
    return None


def _cell_width(cell: Cell, is_stacked: bool) -> float:
    if isinstance(cell, str):
        return width(cell)
    value = width(cell.value) * (_BOLD if cell.is_best else 1)
    interval = width(_interval(cell, is_stacked)) * _SMALL
    return max(value, interval) if is_stacked else value + interval + FONT_SIZE / 5


def _pages(table: Table, layout: _Layout) -> list[list[_Row]]:
    """Split the rows into pages, between groups unless a group alone is too long."""
    warning_lines = math.ceil(sum(map(width, table.warnings)) / _CAPTION_LINE)
    heading_lines = max(len(wrap(table.header[column], most, width)) for column, most in layout.widths.items())
    room = max(_MIN_LINES, _MAX_LINES - warning_lines - heading_lines)
    pages: list[list[_Row]] = [[]]
    used = 0
    rows = [_Row(_group_title(table, cells), cells) for cells in table.rows]
    for title, members in itertools.groupby(rows, key=lambda row: row.group):
        heights = [(row, _lines(row, layout)) for row in members]
        title_lines = len(wrap(title, _WIDEST_TITLE, width)) if title else 0
        if pages[-1] and used + title_lines + sum(lines for _, lines in heights) > room:
            pages.append([])
            used = 0
        used += title_lines
        for row, lines in heights:
            if pages[-1] and used + lines > room:
                pages.append([])
                used = title_lines
            pages[-1].append(row)
            used += lines
    return pages


def _lines(row: _Row, layout: _Layout) -> int:
    has_intervals = layout.is_stacked and any(isinstance(cell, Score) for cell in row.cells)
    label_lines = [len(wrap(str(row.cells[column]), layout.widths[column], width)) for column in layout.wrapped]
    return max([2 if has_intervals else 1, *label_lines])


def _tabular(table: Table, layout: _Layout, rows: Sequence[_Row]) -> list[str]:
    alignments = []
    headings = []
    for column, room in layout.widths.items():
        holds_words = all(str(row[column])[:1].isalpha() for row in table.rows)
        side = "l" if column < table.label_columns or holds_words else "r"
        alignments.append(f"p{{{room:.0f}pt}}" if column in layout.wrapped else side)
        lines = [escape(line) for line in wrap(table.header[column], room, width)]
        stacked = rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"
        headings.append(stacked if len(lines) > 1 else lines[0])
    body: list[str] = []
    for title, members in itertools.groupby(rows, key=lambda row: row.group):
        if title and body:
            body.append(r"\addlinespace[3pt]")
        if title:
            for line in wrap(title, _WIDEST_TITLE, width):
                body.append(rf"\multicolumn{{{len(alignments)}}}{{@{{}}l@{{}}}}{{\itshape {escape(line)}}} \\")
        for row in members:
            body.append(" & ".join(_cell(row.cells[column], layout, column) for column in layout.widths) + r" \\")
    macros = [_BELOW if layout.is_stacked else _BESIDE] if any(r"\score{" in line for line in body) else []
    return [
        *macros,
        rf"\begin{{tabular}}{{@{{}}{''.join(alignments)}@{{}}}}",
        r"\toprule",
        " & ".join(headings) + r" \\",
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _cell(cell: Cell, layout: _Layout, column: int) -> str:
    if isinstance(cell, Score):
        value = rf"\textbf{{{cell.value}}}" if cell.is_best else escape(cell.value)
        return rf"\score{{{value}}}{{{escape(_interval(cell, layout.is_stacked))}}}" if cell.spread else value
    if column in layout.wrapped:
        return rf"\raggedright {escape_breakable(cell, layout.widths[column])}"
    return escape(cell)


def _interval(cell: Score, is_stacked: bool) -> str:
    text = "–".join(end.removesuffix(".0") for end in cell.ends or ())
    if cell.margin:
        text = f"±{cell.margin}"
    elif text and not is_stacked:
        text = f"[{text}]"
    return f"{text} {cell.error_mark}".strip()
