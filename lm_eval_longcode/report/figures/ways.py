"""One model's ways of getting at the code: their scores against length, and against the tokens paid for."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from matplotlib.figure import Figure

from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.report.figures.curves import token_scale
from lm_eval_longcode.report.figures.lines import DrawnLine, Scale, line_figure
from lm_eval_longcode.report.figures.style import Style
from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.report.ways import Way
from lm_eval_longcode.results.statistics import Estimate

Points = list[tuple[float, Estimate]]


def by_length(section: Section, models: Sequence[Sequence[Way]], styles: Mapping[str, Style], width: float) -> Figure:
    def points(way: Way) -> Points:
        return [(math.log2(WINDOWS[length]), score) for length, score in way.scores.items()]

    return line_figure(section, _panels(models, styles, points), token_scale("length (tokens)", section.lengths), width)


def by_tokens(section: Section, models: Sequence[Sequence[Way]], styles: Mapping[str, Style], width: float) -> Figure:
    """Draw a point for each way, on the samples that all the ways scored."""

    def points(way: Way) -> Points:
        return [(way.paid, way.score)] if way.paid > 0 else []

    panels = {
        title: lines for title, lines in _panels(models, styles, points).items() if any(line.points for line in lines)
    }
    for lines in panels.values():
        lines[:] = [line._replace(style=line.style | {"linestyle": "none", "markersize": 5}) for line in lines]
    return line_figure(section, panels, Scale("tokens paid for, a sample", is_logarithmic=True), width)


def _panels(
    models: Sequence[Sequence[Way]], styles: Mapping[str, Style], points: Callable[[Way], Points]
) -> dict[str, list[DrawnLine]]:
    """Return a panel for each model. In all of them, a way has the style of the first run that took it."""
    of_ways: dict[str, Style] = {}
    panels: dict[str, list[DrawnLine]] = {}
    for ways in models:
        for way in ways:
            name = _name(way, ways)
            style = of_ways.setdefault(name, styles[way.run.label])
            panels.setdefault(ways[0].run.label, []).append(DrawnLine(name, style, points(way)))
    return panels


def _name(way: Way, ways: Sequence[Way]) -> str:
    """Return its condition; or its run's label, where another of the model's runs has the same condition."""
    condition = way.run.settings.condition
    if sum(other.run.settings.condition == condition for other in ways) > 1:
        return way.run.label
    return condition or "full context"
