"""Runs against each other, always on the samples that all of them scored."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from lm_eval_longcode.report.estimates import differences, task_means
from lm_eval_longcode.report.ranking import Ranking
from lm_eval_longcode.report.runs import AVERAGE, Section
from lm_eval_longcode.report.tables.scores import mark_best
from lm_eval_longcode.report.tables.table import (
    TEST_HEADER,
    Cell,
    Score,
    Table,
    heading,
    signed,
    signed_interval,
    tested_cells,
)
from lm_eval_longcode.report.tables.terms import INTERVALS
from lm_eval_longcode.report.verdicts import scope
from lm_eval_longcode.results.diagnosis import length_span, sentences
from lm_eval_longcode.results.means import average

_BASELINE_RANK = "A rank in brackets is where the best baseline, which uses no model, would stand."
HOLM_NOTE = (
    "Each interval is a plain 95% one. The p-values are corrected by Holm's method, {families}, and the verdict "
    "follows them. A p-value without an interval is a sign test's."
)


def _ranked_rows(section: Section, ranking: Ranking, kinds: Sequence[str], *, is_main: bool) -> list[list[Cell]]:
    runs = list(ranking.runs)
    baseline = ranking.best_baseline
    if baseline:
        runs.insert(ranking.rank(baseline) - 1, baseline)
    scores = {}
    for run in runs:
        points = run.points_on(ranking.samples)
        means = [ranking.scores[run], *(average(points, [kind]) for kind in kinds)]
        scores[run] = [Score(mean, section.unit) for mean in means]
    if is_main:
        mark_best(scores, ranking.runs)
    rows: list[list[Cell]] = []
    for run, cells in scores.items():
        rows.append([f"({ranking.rank(run)})" if run is baseline else str(ranking.rank(run)), run.label, *cells])
    return rows


def ranking_table(section: Section, ranking: Ranking) -> Table:
    short_note = sentences(
        f"In {section.unit.name}, on the {scope(section, ranking)} that all the ranked runs scored.",
        "The average is the plain mean of the tasks." if len(ranking.kinds) > 1 else "",
        _BASELINE_RANK if ranking.baselines else "",
    )
    header = ["rank", "run", *map(heading, [AVERAGE, *ranking.kinds])]
    rows = _ranked_rows(section, ranking, ranking.kinds, is_main=True)
    title = "Ranking on common samples"
    note = sentences(short_note, INTERVALS)
    return Table("ranking", title, note, header, rows, label_columns=2, short_note=short_note, groups_rows=False)


def apart_table(section: Section, rankings: Sequence[Ranking]) -> Table:
    rows: list[list[Cell]] = []
    for ranking in rankings[1:]:
        for rank, label, *cells in _ranked_rows(section, ranking, section.kinds, is_main=False):
            rows.append([scope(section, ranking), label, rank, *cells])
    note = sentences(
        f"In {section.unit.name}. A run that lacks some of the ranking's samples is compared on those that it has, "
        "with all the runs that have them too.",
        _BASELINE_RANK if any(ranking.baselines for ranking in rankings[1:]) else "",
        INTERVALS,
    )
    header = ["on", "run", "rank", *map(heading, [AVERAGE, *section.kinds])]
    return Table("ranking_apart", "The runs that stand apart", note, header, rows, label_columns=2)


def paired_table(section: Section, rankings: Sequence[Ranking]) -> Table:
    rows = []
    verdicts = {"below": "B is better", "above": "A is better", "neither": "no difference shown"}
    for ranking in rankings:
        lengths = [length_span(ranking.lengths)] if section.suite.has_lengths else []
        for first, second, column, difference, adjusted_p in ranking.comparisons:
            cells = tested_cells(difference, adjusted_p, section.unit, **verdicts)
            rows.append([first.label, second.label, heading(column), *lengths, *cells])
    note = sentences(
        f"In {section.unit.difference_name}, on the samples of the ranking; for a run that stands apart, on those of "
        "its own comparison.",
        HOLM_NOTE.format(families="within each ranking, those of averages apart from those of tasks"),
    )
    header = ["A", "B", "task", *(["lengths"] if section.suite.has_lengths else []), "A - B", *TEST_HEADER]
    return Table("paired", "Paired differences", note, header, rows, label_columns=3)


def memorisation_table(section: Section) -> Table:
    unit = section.unit
    rows: list[list[Cell]] = []
    for blind, full in itertools.product(section.runs, section.runs):
        if (blind.settings.context, full.settings.context) != ("none", "full") or blind.model_key != full.model_key:
            continue
        common = [key for key in full.scored if key in blind.scored]
        columns = zip(
            section.columns,
            task_means(section, full.points_on(common)),
            task_means(section, blind.points_on(common)),
            task_means(section, differences(full, blind, common)),
            strict=True,
        )
        for column, with_code, without_code, difference in columns:
            if difference.n:
                scores = [Score(with_code, unit), Score(without_code, unit)]
                gain = [signed(difference.mean, unit), signed_interval(difference, unit), str(difference.n)]
                rows.append([full.label, blind.label, heading(column), *scores, *gain])
    note = "The same questions without the code, or without tools. What a model scores there, it knew or guessed."
    header = ["run", "run without context", "task", "with context", "without", "difference", "95% interval", "n"]
    return Table("memorisation", "Memorisation check", note, header, rows, label_columns=3)
