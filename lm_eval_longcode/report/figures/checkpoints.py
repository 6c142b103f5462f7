"""The scores of a training's checkpoints against their steps."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.figure import Figure

from lm_eval_longcode.report.estimates import series
from lm_eval_longcode.report.figures.lines import DrawnLine, Scale, line_figure
from lm_eval_longcode.report.figures.style import distinct_styles, ordered_styles
from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.report.tables.table import heading
from lm_eval_longcode.results.means import average

_STEPS = Scale("training step")


def by_step(section: Section, columns: Sequence[str], width: float) -> Figure:
    """Draw a panel for each column, and in it a line for each training, on the samples that all its steps scored."""
    panels: dict[str, list[DrawnLine]] = {heading(column): [] for column in columns}
    for (family, runs), style in zip(section.families.items(), distinct_styles(), strict=False):
        scoring = [run for run in runs if run.scored]
        shared = [key for key in scoring[0].scored if all(key in run.scored for run in scoring)] if scoring else []
        for column in columns:
            points = [(run.step or 0, average(run.points_on(shared), section.kinds_of(column))) for run in scoring]
            panels[heading(column)].append(DrawnLine(family, style, points))
    return line_figure(section, panels, _STEPS, width)


def lengths_by_step(section: Section, width: float) -> Figure:
    """Draw a panel for each training, and in it a line for each length."""
    styles = ordered_styles(len(section.lengths))
    panels = {}
    for family, runs in section.families.items():
        scores = {run: series(section, run, section.headline, "length") for run in runs}
        panels[family] = [
            DrawnLine(length, styles[position], [(run.step or 0, scores[run][position]) for run in runs])
            for position, length in enumerate(section.lengths)
        ]
    return line_figure(section, panels, _STEPS, width)
