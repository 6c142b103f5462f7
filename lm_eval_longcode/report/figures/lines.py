"""Draws panels of estimates as points with intervals. It knows nothing of what they are estimates of."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from lm_eval_longcode.report.figures.style import Style, add_legend, panel_grid, too_few_samples, wrapped
from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.report.tables.terms import score_title
from lm_eval_longcode.results.headline import ScoreUnit
from lm_eval_longcode.results.statistics import Estimate

_TICK_WIDTH = 0.36  # inches, for an upright label
_SPREAD = 0.3  # of the step between ticks, over which the lines' points stand side by side


class DrawnLine(NamedTuple):
    label: str
    style: Style
    points: Sequence[tuple[float, Estimate]]
    has_bars: bool = True


class Scale(NamedTuple):
    """The horizontal axis."""

    title: str
    ticks: Mapping[float, str] | None = None  # None for an axis of numbers
    is_logarithmic: bool = False
    is_ordered: bool = True  # whether a line joins the points


def score_axis_title(section: Section) -> str:
    return f"{score_title(section)} ({section.unit.symbol})"


def line_figure(section: Section, panels: Mapping[str, Sequence[DrawnLine]], scale: Scale, width: float) -> Figure:
    """Draw each panel under its title. A point that rests on too few samples is left out."""
    kept = {
        title: [line._replace(points=[point for point in line.points if point[1].has_enough_samples]) for line in lines]
        for title, lines in panels.items()
    }
    styles = {line.label: line.style for lines in kept.values() for line in lines if line.points}
    if not styles:
        return too_few_samples(width)
    narrowest = _TICK_WIDTH * len(scale.ticks) if scale.ticks and scale.is_ordered else 2.0
    height = 1.55 if len(kept) > 2 else min(2.4, 0.65 * width)
    figure, grid, across = panel_grid(len(kept), width, narrowest=narrowest, height=height if scale.is_ordered else 2.3)
    for number, (axes, (title, lines)) in enumerate(zip(grid, kept.items(), strict=True)):
        _draw(axes, [line for line in lines if line.label in styles], scale, section.unit)
        _set_scale(axes, scale, width / across)
        _set_score_axis(axes, section.unit, zooms=len(grid) == 1)
        axes.set_title(wrapped(title, 0.8 * (width / across - 0.5)))
        if number % across == 0:
            axes.set_ylabel(score_axis_title(section))
        if number >= len(grid) - across:
            axes.set_xlabel(scale.title)
    add_legend(figure, styles)
    return figure


def _draw(axes: Axes, lines: Sequence[DrawnLine], scale: Scale, unit: ScoreUnit) -> None:
    with_bars = [line.label for line in lines if line.has_bars]
    spread = (_SPREAD if scale.is_ordered else 2 * _SPREAD) if scale.ticks else 0
    for label, style, points, has_bars in lines:
        shift = spread * ((with_bars.index(label) + 0.5) / len(with_bars) - 0.5) if has_bars else 0
        means = [unit.scale * found.mean for _, found in points]
        joining: Style = {} if scale.is_ordered else {"linestyle": "none"}
        axes.plot([x + shift for x, _ in points], means, label=label, **(style | joining))
        bars = [(x + shift, *found.interval(unit.lowest, unit.highest)) for x, found in points if found.has_interval]
        if has_bars and bars:
            places, lows, highs = zip(*bars, strict=True)
            bottoms, tops = ([unit.scale * end for end in side] for side in (lows, highs))
            axes.vlines(places, bottoms, tops, color=style["color"], linewidth=0.7)


def _set_scale(axes: Axes, scale: Scale, width: float) -> None:
    if scale.ticks:
        axes.set_xlim(min(scale.ticks) - 0.4, max(scale.ticks) + 0.4)
        has_room = scale.is_ordered and width >= _TICK_WIDTH * len(scale.ticks)
        slant: Style = {} if has_room else {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(list(scale.ticks), list(scale.ticks.values()), **slant)
        return
    if scale.is_logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(NullFormatter())
        low, high = axes.get_xlim()
        axes.set_xlim(10 ** math.floor(math.log10(low)), 10 ** math.ceil(math.log10(high)))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _set_score_axis(axes: Axes, unit: ScoreUnit, *, zooms: bool) -> None:
    """Shares run from 0 to 100, or in a single panel over the tens that hold all points. Bits always show their 0."""
    axes.grid(axis="y", alpha=0.25)
    if math.isinf(unit.highest):
        axes.axhline(0, color="black", linewidth=0.5)
        return
    low, high, step = 0, 100, 25
    if zooms:
        low = max(0, 10 * math.floor(axes.dataLim.ymin / 10 - 0.2))
        high = min(100, 10 * math.ceil(axes.dataLim.ymax / 10 + 0.2))
        step = 10
    axes.set_yticks(range(low, high + 1, step))
    axes.set_ylim(low - (high - low) / 25, high + (high - low) / 25)
