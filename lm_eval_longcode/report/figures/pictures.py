"""Which figures a section has, with their captions and their files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

from lm_eval_longcode.report.figures import checkpoints, curves, heat_map, style, ways
from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.report.tables.table import heading
from lm_eval_longcode.report.tables.terms import score_title
from lm_eval_longcode.report.ways import ways_of

_MARKS = "Bars are 95% intervals, and a point with too few samples is left out."
_CELLS = "Grey cells have too few samples, or none."


class Drawing(NamedTuple):
    name: str  # ends the names of its files
    topic: str  # the key of the topic that it stands under, unless it is the first and leads its section
    caption: str
    figure: Figure


class Picture(NamedTuple):
    name: str
    topic: str
    caption: str
    inches: tuple[float, float]
    files: dict[str, bytes]  # by suffix


def pictures_of(section: Section, styles: Mapping[str, style.Style], widths: style.Widths) -> list[Picture]:
    with matplotlib.rc_context(style.RC_PARAMS):
        return [
            Picture(name, topic, caption, (figure.get_figwidth(), figure.get_figheight()), style.render(figure))
            for name, topic, caption, figure in drawings_of(section, styles, widths)
        ]


def drawings_of(section: Section, styles: Mapping[str, style.Style], widths: style.Widths) -> Iterator[Drawing]:
    """Yield a section's figures, the leading one first. Call it under `RC_PARAMS`."""
    if section.families:
        yield from _of_checkpoints(section, widths)
    some = "Of a training's checkpoints, only some are drawn." if style.drawn_runs(section) != section.runs else ""
    for drawing in _of_runs(section, styles, widths):
        yield drawing._replace(caption=f"{drawing.caption} {some}".strip())
    yield from _of_ways(section, styles, widths)


def _of_runs(section: Section, styles: Mapping[str, style.Style], widths: style.Widths) -> Iterator[Drawing]:
    score, whole, columns = score_title(section), [section.headline], section.columns
    overall = f"{score} ({heading(section.headline)})"
    marks = f"{_MARKS} Baselines are grey." if any(run.settings.is_baseline for run in section.runs) else _MARKS
    if not section.suite.has_lengths:
        caption = f"{overall}, on the samples that each run scored. {marks}"
        yield Drawing("average", "scores", caption, curves.averages(section, styles, widths.column))
        caption = f"{score} by task and language. {marks}"
        yield Drawing("strata", "scores", caption, curves.strata(section, styles, widths.page))
        return
    if section.suite.is_likelihood:
        by_distance = f"by the mean distance from a group's definitions to its probes. {marks}"
        figure = curves.curves(section, whole, "distance", styles, widths.column)
        yield Drawing("distance", "length", f"{overall} {by_distance}", figure)
        if len(section.kinds) > 1:
            figure = curves.curves(section, section.kinds, "distance", styles, widths.page)
            yield Drawing("distance_by_task", "length", f"{score} of each task {by_distance}", figure)
    basis = (
        "the questions that a run scored at every length"
        if section.pairs_questions
        else "the samples that a run scored"
    )
    caption = f"{overall} by length, on {basis}. {marks}"
    yield Drawing("average", "length", caption, curves.curves(section, whole, "length", styles, widths.column))
    caption = f"{score} by task and length, on {basis}. {marks}"
    yield Drawing("length", "length", caption, curves.curves(section, columns, "length", styles, widths.page))
    if section.suite.is_likelihood:
        for kind in section.kinds:  # Their gains differ too much to share a colour scale.
            caption = f"{score} ({heading(kind)}) by length and by the definitions' depth, with n. {_CELLS}"
            yield Drawing(f"heat_map_{kind}", "length", caption, heat_map.by_depth(section, kind, widths.page))
        return
    caption = f"{score} by task and length, on all the samples that a run scored, with n. {_CELLS}"
    yield Drawing("heat_map", "length", caption, heat_map.by_task(section, widths.page))
    if any(record.depth is not None for run in section.runs for record in run.records):
        caption = f"{score} by depth, the gold's mean position in the context. {marks}"
        yield Drawing("depth", "length", caption, curves.curves(section, columns, "depth", styles, widths.page))


def _of_checkpoints(section: Section, widths: style.Widths) -> Iterator[Drawing]:
    score, overall = score_title(section), f"{score_title(section)} ({heading(section.headline)})"
    basis = f"by training step, on the samples that all of a training's checkpoints scored. {_MARKS}"
    figure = checkpoints.by_step(section, [section.headline], widths.column)
    yield Drawing("checkpoints", "checkpoints", f"{overall} {basis}", figure)
    if len(section.kinds) > 1:
        figure = checkpoints.by_step(section, section.kinds, widths.page)
        yield Drawing("checkpoints_by_task", "checkpoints", f"{score} of each task {basis}", figure)
    if section.suite.has_lengths:
        caption = f"{overall} at each length by training step, on the samples that each checkpoint scored. {_MARKS}"
        yield Drawing(
            "checkpoints_by_length", "checkpoints", caption, checkpoints.lengths_by_step(section, widths.page)
        )


def _of_ways(section: Section, styles: Mapping[str, style.Style], widths: style.Widths) -> Iterator[Drawing]:
    models, score = ways_of(section), score_title(section)
    width = widths.column if len(models) == 1 else widths.page
    if models:
        caption = f"{score} by length for each way of giving the code, on the same questions. {_MARKS}"
        yield Drawing("ways", "ways", caption, ways.by_length(section, models, styles, width))
    if any(way.paid > 0 for model in models for way in model):
        caption = (
            f"{score} against the tokens paid for, on the samples that all of a model's ways scored. They are those "
            f"of the replies, and those of the prompts that no cache served. {_MARKS}"
        )
        yield Drawing("ways_by_tokens", "ways", caption, ways.by_tokens(section, models, styles, width))
