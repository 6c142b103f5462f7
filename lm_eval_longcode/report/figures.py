"""The figures of a section: what they show, and how they are drawn."""

import io
import itertools
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from lm_eval_longcode.core.tables import one_line
from lm_eval_longcode.report import lengths
from lm_eval_longcode.report.estimates import Analysis
from lm_eval_longcode.report.frame import AVERAGE, Estimates, Key, estimate
from lm_eval_longcode.report.runs import Run
from lm_eval_longcode.report.tables import heading
from lm_eval_longcode.results.diagnosis import listed, sentences
from lm_eval_longcode.results.estimates import sorted_lengths
from lm_eval_longcode.results.statistics import MIN_SAMPLES, Estimate
from lm_eval_longcode.suites.kind import ScoreUnit

# A model's name is text, never math; journals refuse Type 3 fonts; and finding a title's place is slow.
_RC_PARAMS: Any = {"text.parse_math": False, "pdf.fonttype": 42, "axes.titley": 1.0, "axes.titlesize": 8}
_RC_PARAMS |= {"font.size": 7, "axes.spines.top": False, "axes.spines.right": False, "lines.markersize": 3.5}
_MOST_MODELS = 6  # in one figure
# The first seven are safe for colour blindness. The two lists' lengths share no factor, so pairs repeat late.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#882255", "#999933")
_MARKERS = "os^DvPX*"
_CHARACTERS_AN_INCH = 16
_LENGTH = "context length (tokens)"

Style = dict[str, Any]  # keywords of a matplotlib line
Line = dict[Any, Estimate]  # by the place on the horizontal axis: a name, or a number
Panels = dict[str, dict[str, Line]]  # by their titles, the lines by their labels


class Chart(NamedTuple):
    name: str  # ends the names of its files
    caption: str
    panels: Panels  # none if there is nothing to draw; the caption then says why
    axis: str  # the title of the horizontal axis; tasks have none, and no line joins them
    steps: Sequence[str]  # on that axis; none for an axis of numbers
    score: str  # the title of the other axis
    unit: ScoreUnit


def charts_of(analysis: Analysis) -> list[Chart]:
    """Return the section's charts, the leading one first."""
    section, numbers, runs = analysis.section, analysis.numbers, _drawn_runs(analysis)
    whole, tasks = [section.main_task], list(section.columns)
    has_more = sum(run.role == "model" for run in section.runs) > _MOST_MODELS

    def chart(name: str, by: str, panels: Panels, axis: str, steps: Sequence[str]) -> Chart:
        score = "Recall" if name == "recall" else section.score_title
        kept, note = _with_enough_samples(panels)
        if kept and name not in ("ways", "checkpoints"):
            note += f" Each of the best {_MOST_MODELS} models" if has_more else " Each run"
            note += " stands with its own samples."
        drawn = [step for step in steps if any(step in line for lines in kept.values() for line in lines.values())]
        return Chart(name, f"{score} by {by}. {note}", kept, axis, drawn, score, section.suite.unit)

    def along(found: Estimates, tasks: Sequence[str], metric: str = "score") -> Panels:
        return {heading(task): {run.label: _line(found, run.label, task, metric) for run in runs} for task in tasks}

    means: dict[str, Line] = {run.label: {} for run in runs}
    for run, task in itertools.product(runs, tasks):
        means[run.label][heading(task)] = numbers["main"].get(Key(run.label, task), Estimate())
    charts = [chart("average", "task", {"": means}, "", list(map(heading, tasks)))]
    if section.suite.has_lengths:
        curves = dict(_curves(analysis, runs))
        lead = chart("average", "length", along(curves, whole), _LENGTH, section.lengths)
        charts = [lead] if len(lead.steps) > 1 else charts
        charts.append(chart("length", "task and length", along(curves, tasks), _LENGTH, section.lengths))
        if "recall" in section.suite.other_keys:
            charts.append(chart("recall", "task and length", along(curves, tasks, "recall"), _LENGTH, section.lengths))
        if distances := sorted_lengths(key.at for key in numbers["by_distance"]):
            by = "how far the definitions lie before their probes"
            charts.append(chart("distance", by, along(numbers["by_distance"], whole), "tokens, up to", distances))
    if analysis.ways:
        found = numbers["ways_by_length"]
        ways = {runs[0].label: {run.label: _line(found, run.label, AVERAGE) for run in runs} for runs in analysis.ways}
        charts.append(chart("ways", "length and way of giving the code", ways, _LENGTH, section.lengths))
    if section.trainings:
        found = {key._replace(task=AVERAGE): mean for key, mean in numbers["checkpoints"].items() if key.task in whole}
        steps = {
            training: {run.step: found[Key(run.label)] for run in runs if Key(run.label) in found}
            for training, runs in section.trainings.items()
        }
        by = "training step, on the samples that all of a training's checkpoints scored"
        charts.append(chart("checkpoints", by, {heading(section.main_task): steps}, "training step", ()))
    return charts


def _drawn_runs(analysis: Analysis) -> list[Run]:
    models, baselines = ([run for run in analysis.runs if run.role == role] for role in ("model", "baseline"))
    return models[:_MOST_MODELS] + baselines[: max(1, 4 - len(models))] or analysis.runs[:_MOST_MODELS]


def _line(found: Estimates, run: str, task: str, metric: str = "score") -> Line:
    return {key.at: mean for key, mean in found.items() if key[:3] == (run, task, metric)}


def _curves(analysis: Analysis, runs: Sequence[Run]) -> Iterator[tuple[Key, Estimate]]:
    """Yield the scores and the recalls at each length, on samples that let the lengths be compared."""
    section = analysis.section
    for own, (task, kinds) in itertools.product(map(section.samples_of, runs), section.columns.items()):
        kept = lengths.comparable(own, kinds, by_question=section.pairs_questions)
        yield from estimate(kept, {task: kinds}, ["score", "recall"], by="length").items()


def _with_enough_samples(panels: Panels) -> tuple[Panels, str]:
    """Leave out the points that rest on too few questions, and the lines and panels that are then empty; and say so."""
    kept: Panels = {}
    for title, lines in panels.items():
        for label, line in lines.items():
            if points := {place: found for place, found in line.items() if found.has_enough_samples}:
                kept.setdefault(title, {})[label] = points
    few = f"fewer than {MIN_SAMPLES} questions"
    if not kept:
        return {}, f"It is not drawn, since each point would rest on {few}."
    blank = [title for title in panels if title not in kept]
    left_out = f"Points with {few} are left out{f', and so are {listed(blank)}' if blank else ''}."
    return kept, sentences("Bars are 95% intervals.", left_out if kept != panels else "")


def assign_styles(analyses: Sequence[Analysis]) -> dict[str, Style]:
    """Return each label's style, which it keeps in every figure. Only models have colours."""
    roles = {run.label: run.role for analysis in analyses for run in _drawn_runs(analysis)}
    for analysis in analyses:
        roles |= {run.label: run.role for runs in analysis.ways for run in runs}
        roles |= dict.fromkeys(analysis.section.trainings, "model")
    colours, dashes, markers = map(itertools.cycle, (_COLOURS, ("--", ":", "-."), _MARKERS))
    styles: dict[str, Style] = {label: {"marker": next(markers)} for label in roles}
    for label, role in roles.items():
        if role == "model":
            styles[label] |= {"color": next(colours), "linewidth": 1.2, "zorder": 3}
        else:
            styles[label] |= {"color": "#707070", "linestyle": next(dashes), "linewidth": 0.8, "mfc": "white"}
    return styles


def picture(chart: Chart, styles: Mapping[str, Style], width: float, suffixes: Sequence[str]) -> dict[str, bytes]:
    """Return the files of a chart that is `width` inches wide, by suffix."""
    files = {suffix: io.BytesIO() for suffix in suffixes}
    with matplotlib.style.context(["default", _RC_PARAMS]):
        figure = draw(chart, styles, width)
        for suffix, file in files.items():
            figure.savefig(file, format=suffix, dpi=200, metadata={"CreationDate": None})
    return {suffix: file.getvalue() for suffix, file in files.items()}


def draw(chart: Chart, styles: Mapping[str, Style], width: float) -> Figure:
    """Lay the panels out by fixed margins, in inches, which takes a third of the time of a layout engine."""
    labels = list(dict.fromkeys(label for lines in chart.panels.values() for label in lines))
    columns = max(1, min(len(labels), int(_CHARACTERS_AN_INCH * width / (max(map(len, labels)) + 8))))
    texts = [" " + textwrap.fill(one_line(label), int(_CHARACTERS_AN_INCH * (width - 0.6))) for label in labels]
    legend = 0.1 + 0.16 * math.ceil(len(labels) / columns) + 0.12 * "".join(texts).count("\n")
    down = math.ceil(len(chart.panels) / max(1, int(width / max(1.45, 0.27 * len(chart.steps)))))
    across = math.ceil(len(chart.panels) / down)
    panel, bottom = 1.0 if len(chart.panels) > 1 else 1.45, legend + (0.36 if chart.axis else 0.6)
    height = bottom + down * (panel + 0.44) - 0.24
    margins = {"left": 0.5 / width, "right": 1 - 0.1 / width, "bottom": bottom / height, "top": 1 - 0.2 / height}
    figure = Figure(figsize=(width, height))
    grid = figure.add_gridspec(down, across, wspace=0.1, hspace=0.44 / panel, **margins)
    for number, (title, lines) in enumerate(chart.panels.items()):
        axes = figure.add_subplot(grid[number], sharey=figure.axes[0] if number else None)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_label_coords(0, 0)  # It has no label, and finding the place for one is slow.
        _draw_lines(axes, chart, {label: lines.get(label, {}) for label in labels}, styles)
        most = int(0.8 * _CHARACTERS_AN_INCH * width / across)
        title = "mean of the tasks" if title == AVERAGE else one_line(title)
        axes.set_title(title if len(title) <= most else f"…{title[1 - most :]}", pad=3)
        axes.tick_params(labelleft=number % across == 0, length=2, pad=2)
    figure.supxlabel(chart.axis, x=0.5 + 0.2 / width, y=(legend + 0.04) / height, fontsize=7)
    figure.supylabel(f"{chart.score} ({chart.unit.symbol})", x=0.04 / width, y=0.5 + bottom / height / 2, fontsize=7)
    handles = [Line2D([], [], **styles[label]) for label in labels]
    figure.legend(handles, texts, loc="lower center", ncols=columns, frameon=False, borderaxespad=0, handletextpad=0.2)
    return figure


def _draw_lines(axes: Axes, chart: Chart, lines: Mapping[str, Line], styles: Mapping[str, Style]) -> None:
    unit = chart.unit
    for number, (label, line) in enumerate(lines.items()):
        shift = (0.3 if chart.axis else 0.6) * ((number + 0.5) / len(lines) - 0.5)  # Bars stand side by side.
        xs = {step: chart.steps.index(step) + shift if chart.steps else step for step in line}
        points = sorted((xs[step], y.mean, *y.interval(unit.lowest, unit.highest)) for step, y in line.items())
        places, means, lows, highs = (np.array(points).reshape(-1, 4) * [1, *[unit.scale] * 3]).T
        style: Style = styles[label] if chart.axis else styles[label] | {"linestyle": "none"}
        axes.plot(places, means, label=label, **style)
        axes.vlines(places, lows, highs, color=styles[label]["color"], linewidth=0.7)
    if chart.steps:
        slant: Style = {} if chart.axis else {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(len(chart.steps)), chart.steps, **slant)
        axes.set_xlim(-0.4, len(chart.steps) - 0.6)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.xaxis.set_major_formatter("{x:,.0f}")  # `2k` would look like a length.
    axes.axhline(0, color="black", linewidth=0.3)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.grid(axis="y", alpha=0.25)
