"""Scores as points with intervals: along length and depth, by task and language, and of the average."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lm_eval_longcode.core.lengths import WINDOWS
from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.report.estimates import Axis, curve, kinds_along, series
from lm_eval_longcode.report.figures.style import Style, add_legend, panel_grid, too_few_samples, wrapped
from lm_eval_longcode.report.runs import Run, Section
from lm_eval_longcode.report.tables.table import heading
from lm_eval_longcode.report.tables.terms import score_title
from lm_eval_longcode.run.means import DEPTHS, average
from lm_eval_longcode.run.statistics import Estimate

_SPREAD = 0.3  # of the step between ticks, over which the runs' points stand side by side


def drawn_series(section: Section, run: Run, column: str, axis: Axis) -> list[Estimate]:
    """Return a series without the steps that rest on too few samples."""
    if axis == "length":
        return curve(section, run, column)
    return [step if step.has_enough_samples else Estimate() for step in series(section, run, column, axis)]


def curves(section: Section, columns: Sequence[str], axis: Axis, styles: Mapping[str, Style], width: float) -> Figure:
    """Draw one panel for each column."""
    data = {
        column: {run: drawn_series(section, run, column, axis) for run in section.runs}
        for column in columns
        if kinds_along(section, column, axis)
    }
    runs = [run for run in section.runs if any(step.n for of_runs in data.values() for step in of_runs[run])]
    if not runs:
        return too_few_samples(width)
    if axis == "length":
        ticks = {math.log2(WINDOWS[length]): length for length in section.lengths}
    else:
        ticks = {float(step): f"{100 * (step + 0.5) / len(DEPTHS):.0f}%" for step in range(len(DEPTHS))}
    height = 1.55 if len(data) > 1 else min(3.0, 0.65 * width)
    figure, panels, across = panel_grid(len(data), width, narrowest=0.36 * len(ticks), height=height)
    for number, (axes, (column, of_runs)) in enumerate(zip(panels, data.items(), strict=True)):
        _draw(axes, {run: of_runs[run] for run in runs}, ticks, styles, joined=True)
        axes.set_title(heading(column))
        if number % across == 0:
            axes.set_ylabel(f"{score_title(section)} (%)")
        if number >= len(panels) - across:
            axes.set_xlabel("length (tokens)" if axis == "length" else "depth")
    if len(panels) == 1:
        _zoom(panels[0])
    add_legend(figure, runs, styles)
    return figure


def _zoom(axes: Axes) -> None:
    """Narrow the scores' axis to the tens that hold all points and bars. Panels side by side keep 0 to 100."""
    low = max(0, 10 * math.floor(axes.dataLim.ymin / 10 - 0.2))
    high = min(100, 10 * math.ceil(axes.dataLim.ymax / 10 + 0.2))
    axes.set_yticks(range(low, high + 1, 10))
    axes.set_ylim(low - (high - low) / 25, high + (high - low) / 25)


def strata(section: Section, styles: Mapping[str, Style], width: float) -> Figure:
    """Draw each task's score, over all samples and for each language."""
    data = {}
    for language in (None, *section.languages):
        of_runs = {}
        for run in section.runs:
            points = run.points()
            if language:
                points = [point for point in points if LANGUAGES[point.record.language].result_name == language]
            means = [average(points, [kind]) for kind in section.kinds]
            of_runs[run] = [mean if mean.has_enough_samples else Estimate() for mean in means]
        if any(mean.n for means in of_runs.values() for mean in means):
            data[LANGUAGES[language].title if language else "all"] = of_runs
    if not data:
        return too_few_samples(width)
    runs = [run for run in section.runs if any(mean.n for mean in data["all"][run])]
    figure, panels, across = panel_grid(len(data), width, narrowest=2.0, height=2.3)
    ticks = {float(position): heading(kind) for position, kind in enumerate(section.kinds)}
    for number, (axes, (title, of_runs)) in enumerate(zip(panels, data.items(), strict=True)):
        _draw(axes, {run: of_runs[run] for run in runs}, ticks, styles, joined=False)
        axes.set_xticks(list(ticks), list(ticks.values()), rotation=35, ha="right", rotation_mode="anchor")
        axes.set_title(title)
        if number % across == 0:
            axes.set_ylabel(f"{score_title(section)} (%)")
    add_legend(figure, runs, styles)
    return figure


def averages(section: Section, styles: Mapping[str, Style], width: float) -> Figure:
    """Draw each run's headline score on a line of its own, for a suite without lengths."""
    kinds = section.kinds_of(section.headline)
    means = {run: average(run.points(), kinds) for run in section.runs}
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
    axes.set_xlabel(f"{score_title(section)} (%)")
    axes.set_title(heading(section.headline))
    axes.grid(axis="x", alpha=0.25)
    return figure


def _draw(
    axes: Axes,
    data: Mapping[Run, Sequence[Estimate]],
    ticks: Mapping[float, str],
    styles: Mapping[str, Style],
    *,
    joined: bool,
) -> None:
    models = [run for run in data if not run.settings.is_baseline]
    spread = _SPREAD if joined else 2 * _SPREAD
    for run, estimates in data.items():
        style = styles[run.label] if joined else styles[run.label] | {"linestyle": "none"}
        shift = spread * ((models.index(run) + 0.5) / len(models) - 0.5) if run in models else 0
        steps = {tick + shift: step for tick, step in zip(ticks, estimates, strict=True) if step.n}
        axes.plot(list(steps), [100 * step.mean for step in steps.values()], label=run.label, **style)
        bars = {x: step.interval(0, 1) for x, step in steps.items() if step.has_interval}
        if run in models and bars:
            lows, highs = ([100 * ends[side] for ends in bars.values()] for side in (0, 1))
            axes.vlines(list(bars), lows, highs, color=style["color"], linewidth=0.7)
    axes.set(xlim=(min(ticks) - 0.4, max(ticks) + 0.4), ylim=(-4, 104))
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_yticks(range(0, 101, 25))
    axes.grid(axis="y", alpha=0.25)
