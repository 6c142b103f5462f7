"""What all figures share: their size, each run's colour and marker, the legend, and how they are saved."""

from __future__ import annotations

import io
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from PIL import Image

from lm_eval_longcode.report.runs import Run, Section
from lm_eval_longcode.report.wrapping import wrap

_LABEL_SIZE = 7  # points
# A model's name is text, never math; and journals refuse Type 3 fonts.
RC_PARAMS: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titley": 1.0,  # Finding a title's place is slow.
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "xtick.labelsize": _LABEL_SIZE,
    "ytick.labelsize": _LABEL_SIZE,
    "legend.fontsize": _LABEL_SIZE,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_DPI = 200
# The first seven are safe for colour blindness. The two lists' lengths share no factor, so pairs repeat late.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_COLOURS_BEYOND = ("#882255", "#999933", "#332288", "#8C510A")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "p", "h")
_BASELINE_LINES = (("--", "s"), (":", "^"), ("-.", "x"), ((0, (5, 1)), "o"), ((0, (1, 3)), "+"))
_GREY = "#707070"
_MOST_CHECKPOINTS = 4  # of one training, in a figure that draws each run

Style = dict[str, Any]  # keywords of a matplotlib line


class Widths(NamedTuple):
    """In inches. The defaults are a text width of 455 pt, and one of its two columns."""

    page: float = 6.3
    column: float = 3.03


def distinct_styles() -> Iterator[Style]:
    for colour, marker in zip(itertools.cycle(_COLOURS + _COLOURS_BEYOND), itertools.cycle(_MARKERS)):
        yield {"color": colour, "marker": marker, "linestyle": "-", "linewidth": 1.2, "markersize": 3.5, "zorder": 3}


def ordered_styles(count: int) -> list[Style]:
    """Return styles whose colours run from dark to light, for lines that have an order."""
    colours = (colormaps["viridis"](0.85 * position / max(1, count - 1)) for position in range(count))
    return [style | {"color": colour} for colour, style in zip(colours, distinct_styles(), strict=False)]


def drawn_runs(section: Section) -> list[Run]:
    """Return the runs that get a line or a panel of their own. Of many checkpoints, some are picked evenly."""
    left_out: set[Run] = set()
    for runs in section.families.values():
        picked = {runs[round(step * (len(runs) - 1) / (_MOST_CHECKPOINTS - 1))] for step in range(_MOST_CHECKPOINTS)}
        left_out |= set(runs) - picked
    return [run for run in section.runs if run not in left_out]


def assign_styles(sections: Sequence[Section]) -> dict[str, Style]:
    """Return each label's style, which it keeps in every figure of every section."""
    of_models, of_baselines = distinct_styles(), itertools.cycle(_BASELINE_LINES)
    styles: dict[str, Style] = {}
    for run in (run for section in sections for run in (*drawn_runs(section), *section.runs)):
        if run.label in styles:
            continue
        if run.settings.is_baseline:
            line, marker = next(of_baselines)
            styles[run.label] = {"color": _GREY, "linestyle": line, "marker": marker, "linewidth": 0.8, "zorder": 2}
            styles[run.label] |= {"markerfacecolor": "white", "markeredgewidth": 0.8, "markersize": 3.5}
        else:
            styles[run.label] = next(of_models) | {"linestyle": "--" if run.settings.context == "none" else "-"}
    return styles


def wrapped(label: str, inches: float) -> str:
    """Break a label into lines that fit a width."""
    font = FontProperties(size=_LABEL_SIZE)

    def measure(text: str) -> float:
        return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]) / 72

    return "\n".join(wrap(label, inches, measure))


def panel_grid(count: int, width: float, *, narrowest: float, height: float) -> tuple[Figure, list[Axes], int]:
    """Return a figure of `count` panels, the panels, and how many stand in a row."""
    down = math.ceil(count / max(1, int(width / narrowest)))
    across = math.ceil(count / down)
    figure = Figure(figsize=(width, height * down + 0.2), layout="constrained")
    FigureCanvasAgg(figure)
    return figure, [figure.add_subplot(down, across, number + 1) for number in range(count)], across


def too_few_samples(width: float) -> Figure:
    """Return what stands for a figure that has no point, so that a document which includes its file still builds."""
    figure, (axes,), _ = panel_grid(1, width, narrowest=width, height=0.5)
    axes.set_axis_off()
    axes.text(0.5, 0.5, "Too few samples to draw a point.", ha="center", va="center")
    return figure


def add_legend(figure: Figure, styles: Mapping[str, Style]) -> None:
    """Put the legend below the panels, in as many columns as fit, and make the figure taller by it."""
    width, height = figure.get_size_inches()
    handles = [Line2D([], [], **style) for style in styles.values()]
    labels = [wrapped(label, width - 0.5) for label in styles]
    for columns in range(min(5, len(styles)), 0, -1):
        legend = figure.legend(
            handles,
            [f" {label}" if label.startswith("_") else label for label in labels],  # An underscore would hide it.
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            handletextpad=0.5,
            columnspacing=1.2,
        )
        size = legend.get_window_extent().transformed(figure.dpi_scale_trans.inverted())
        if size.width <= width - 0.1 or columns == 1:
            figure.set_size_inches(width, height + size.height)
            return
        legend.remove()


def render(figure: Figure) -> dict[str, bytes]:
    """Return a figure's files, by suffix."""
    # With a layout engine, each save would lay the figure out again, and draw it twice.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    pdf, pixels, png = io.BytesIO(), io.BytesIO(), io.BytesIO()
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    figure.savefig(pixels, format="tiff", dpi=_DPI)
    # A palette makes the file a third of the size, and the page holds a copy of it.
    with Image.open(pixels) as image:
        small = image.convert("RGB")
    if not any(axes.images for axes in figure.axes):  # A colour bar needs more colours than a palette has.
        small = small.quantize(256, Image.Quantize.MAXCOVERAGE)
    small.save(png, "png", dpi=(_DPI, _DPI))
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
