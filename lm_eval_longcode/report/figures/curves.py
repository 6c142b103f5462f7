"""The runs' scores along length, depth and distance, by task and language, and as a whole."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.report.estimates import Axis, curve, kinds_along, series, steps_of
from lm_eval_longcode.report.figures.lines import DrawnLine, Scale, line_figure, score_axis_title
from lm_eval_longcode.report.figures.style import Style, drawn_runs, panel_grid, too_few_samples, wrapped
from lm_eval_longcode.report.runs import Run, Section
from lm_eval_longcode.report.tables.table import heading
from lm_eval_longcode.results.means import DEPTHS, average
from lm_eval_longcode.results.statistics import Estimate


def token_scale(title: str, lengths: Sequence[str]) -> Scale:
    return Scale(title, {math.log2(WINDOWS[length]): length for length in lengths})


def curves(section: Section, columns: Sequence[str], axis: Axis, styles: Mapping[str, Style], width: float) -> Figure:
    """Draw one panel for each column."""
    if axis == "depth":
        scale = Scale("depth", {step: f"{100 * (step + 0.5) / len(DEPTHS):.0f}%" for step in range(len(DEPTHS))})
    else:
        scale = token_scale(
            "length (tokens)" if axis == "length" else "distance (tokens, up to)", steps_of(section, axis)
        )

    def line(run: Run, column: str) -> DrawnLine:
        found = curve(section, run, column) if axis == "length" else series(section, run, column, axis)
        return _line(run, styles, list(zip(scale.ticks or (), found, strict=True)))

    panels = {
        heading(column): [line(run, column) for run in drawn_runs(section)]
        for column in columns
        if kinds_along(section, column, axis)
    }
    return line_figure(section, panels, scale, width)


def strata(section: Section, styles: Mapping[str, Style], width: float) -> Figure:
    """Draw each task's score, over all samples and for each language."""
    panels = {}
    for language in (None, *section.languages):
        lines = []
        for run in drawn_runs(section):
            points = [p for p in run.points() if language in (None, LANGUAGES[p.record.language].result_name)]
            lines.append(_line(run, styles, list(enumerate(average(points, [kind]) for kind in section.kinds))))
        if any(mean.has_enough_samples for line in lines for _, mean in line.points):
            panels[LANGUAGES[language].title if language else "all"] = lines
    ticks = {float(position): heading(kind) for position, kind in enumerate(section.kinds)}
    return line_figure(section, panels, Scale("", ticks, is_ordered=False), width)


def _line(run: Run, styles: Mapping[str, Style], points: Sequence[tuple[float, Estimate]]) -> DrawnLine:
    return DrawnLine(run.label, styles[run.label], points, has_bars=not run.settings.is_baseline)


def averages(section: Section, styles: Mapping[str, Style], width: float) -> Figure:
    """Draw each run's headline score on a line of its own, for a suite without lengths."""
    kinds = section.kinds_of(section.headline)
    means = {run: average(run.points(), kinds) for run in drawn_runs(section)}
    means = {run: mean for run, mean in means.items() if mean.has_enough_samples}
    if not means:
        return too_few_samples(width)
    labels = [wrapped(run.label, width / 2) for run in means]
    row_height = 0.08 + 0.12 * max(label.count("\n") + 1 for label in labels)
    figure, (axes,), _ = panel_grid(1, width, narrowest=width, height=0.4 + row_height * len(means))
    for position, (run, mean) in enumerate(means.items()):
        style: Style = styles[run.label] | {"linestyle": "none", "markersize": 5}
        low, high = mean.interval(0, 1)
        axes.plot([100 * mean.mean], [position], **style)
        axes.hlines(position, 100 * low, 100 * high, color=style["color"], linewidth=1)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlim=(-4, 104), ylim=(len(labels) - 0.5, -0.5))
    axes.set_xlabel(score_axis_title(section))
    axes.set_title(heading(section.headline))
    axes.grid(axis="x", alpha=0.25)
    return figure
