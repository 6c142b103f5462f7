"""Which figures a section has, with their captions and their files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

from lm_eval_longcode.report.figures import curves, style
from lm_eval_longcode.report.figures.heat_map import heat_map
from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.report.tables.table import heading
from lm_eval_longcode.report.tables.terms import score_title

_MARKS = "Bars are 95% intervals, grey marks are baselines, and a point with too few samples is left out."
_TOPICS = {"average": "", "strata": "scores", "length": "length", "heat_map": "length", "depth": "length"}


class Picture(NamedTuple):
    name: str  # ends the names of its files
    topic: str  # empty for the figure that leads its section
    caption: str
    files: dict[str, bytes]  # by suffix


def draw_figures(section: Section, styles: Mapping[str, style.Style], widths: style.Widths) -> dict[str, Figure]:
    """Return a section's figures by name. Call it under `RC_PARAMS`."""
    if not section.suite.has_lengths:
        return {
            "average": curves.averages(section, styles, widths.column),
            "strata": curves.strata(section, styles, widths.page),
        }
    figures = {
        "average": curves.curves(section, [section.headline], "length", styles, widths.column),
        "length": curves.curves(section, section.columns, "length", styles, widths.page),
        "heat_map": heat_map(section, widths.page),
    }
    if any(record.depth is not None for run in section.runs for record in run.records):
        figures["depth"] = curves.curves(section, section.columns, "depth", styles, widths.page)
    return figures


def pictures_of(section: Section, styles: Mapping[str, style.Style], widths: style.Widths) -> list[Picture]:
    score = score_title(section)
    by_length = " by length" if section.suite.has_lengths else ""
    captions = {
        "average": f"{score} ({heading(section.headline)}){by_length}, on the samples that each run scored. {_MARKS}",
        "length": f"{score} by task and length. {_MARKS}",
        "heat_map": f"{score} by task and length, with n. Grey cells have too few samples, or none.",
        "depth": f"{score} by depth, the gold's mean position in the context. {_MARKS}",
        "strata": f"{score} by task and language. {_MARKS}",
    }
    with matplotlib.rc_context(style.RC_PARAMS):
        figures = draw_figures(section, styles, widths)
        return [Picture(name, _TOPICS[name], captions[name], style.render(figure)) for name, figure in figures.items()]
