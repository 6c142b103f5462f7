"""Each run's score by length and task, or by length and depth, as a heat map."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from matplotlib import colormaps
from matplotlib.figure import Figure

from lm_eval_longcode.report.estimates import series
from lm_eval_longcode.report.figures.lines import score_axis_title
from lm_eval_longcode.report.figures.style import drawn_runs, panel_grid, too_few_samples, wrapped
from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.report.tables.table import heading
from lm_eval_longcode.results.means import DEPTHS, average, depth_of, group_by, length_of
from lm_eval_longcode.results.statistics import Estimate

_LIGHT = 0.6  # the place on the colour scale above which a cell is light enough for black text
Grid = Sequence[Sequence[Estimate]]  # a row's cells are the section's lengths


def by_task(section: Section, width: float) -> Figure:
    grids = {
        run.label: [series(section, run, column, "length") for column in section.columns] for run in drawn_runs(section)
    }
    return _heat_map(section, grids, [heading(column) for column in section.columns], width)


def by_depth(section: Section, kind: str, width: float) -> Figure:
    grids = {}
    for run in drawn_runs(section):
        at_depth = group_by(run.points(), depth_of)
        rows = [group_by(at_depth[depth], length_of) for depth in DEPTHS]
        grids[run.label] = [[average(row[length], [kind]) for length in section.lengths] for row in rows]
    return _heat_map(section, grids, DEPTHS, width)


def _heat_map(section: Section, grids: Mapping[str, Grid], row_names: Sequence[str], width: float) -> Figure:
    unit, lengths = section.unit, section.lengths
    means = [cell.mean for grid in grids.values() for row in grid for cell in row if cell.has_enough_samples]
    if not means:
        return too_few_samples(width)
    is_share = math.isfinite(unit.highest)
    low, high = (0.0, 100.0) if is_share else (min(0.0, *means), max(1.0, *means))
    digits = 1 if high > 2 else 2
    height = 0.29 * len(row_names) + 0.6
    figure, panels, across = panel_grid(len(grids), width, narrowest=0.3 + 0.34 * len(lengths), height=height)
    colours = colormaps["viridis"].with_extremes(bad="#e4e4e4")
    for number, (axes, (title, grid)) in enumerate(zip(panels, grids.items(), strict=True)):
        scores = [[unit.scale * cell.mean if cell.has_enough_samples else math.nan for cell in row] for row in grid]
        image = axes.imshow(scores, cmap=colours, vmin=low, vmax=high, aspect="auto", interpolation="none")
        for y, row in enumerate(grid):
            for x, cell in enumerate(row):
                score = scores[y][x]
                ink = "white" if (score - low) / (high - low) <= _LIGHT else "black"
                if not math.isnan(score):
                    text = f"{score:.0f}" if is_share else f"{round(score, digits) + 0.0:.{digits}f}"
                    axes.text(x, y - 0.17, text, ha="center", va="center", color=ink, in_layout=False)
                if cell.n:
                    size = f"n={cell.n}"
                    axes.text(x, y + 0.27, size, ha="center", va="center", color=ink, fontsize=5.5, in_layout=False)
        axes.set_xticks(range(len(lengths)), lengths)
        axes.set_yticks(range(len(row_names)), row_names)
        axes.tick_params(labelleft=number % across == 0, length=0)
        axes.set_title(wrapped(title, (width - 1.1) / across - 0.1), fontsize=7)
        if row_names is DEPTHS and number % across == 0:
            axes.set_ylabel("depth")
    bar = figure.colorbar(image, ax=panels, location="bottom", shrink=0.5, aspect=30, pad=0.02)
    bar.set_label(score_axis_title(section))
    figure.set_figheight(figure.get_figheight() + 0.5)
    return figure
