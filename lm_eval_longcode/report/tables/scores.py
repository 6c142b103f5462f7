"""Each run by itself: its scores by task, length, depth, distance, language, repository, seed and training step."""

from __future__ import annotations

import math
import statistics
from collections.abc import Collection

from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.report.estimates import Axis, own_means, series, steps_of, task_means
from lm_eval_longcode.report.runs import Run, Section
from lm_eval_longcode.report.tables.table import Cell, Score, Table, heading, number
from lm_eval_longcode.report.tables.terms import INTERVALS, Metric, average_definition, metrics_of, score_title
from lm_eval_longcode.results.diagnosis import sentences
from lm_eval_longcode.results.headline import MISSING, PERCENT, ScoreUnit
from lm_eval_longcode.results.means import Point, group_by, observe
from lm_eval_longcode.results.statistics import estimate

_AXIS_DEFINITIONS = {
    "length": "A length is the window, in tokens, that a sample fits.",
    "depth": "Depth is the gold's mean position in the context, from its start.",
    "distance": "A column holds the samples whose definitions lie at most that many tokens before their probes, and "
    "more than half as many.",
}


def mark_best(rows: dict[Run, list[Score]], rivals: Collection[Run]) -> None:
    """Mark the highest score of each column among `rivals`, whose rows rest on the same samples."""
    for column in zip(*(rows[run] for run in rivals if run.is_contender), strict=True):
        if len(column) > 1 and all(cell.estimate.n for cell in column):
            best = max(column, key=lambda cell: cell.estimate.mean)
            for cell in column:
                cell.is_best = cell.value == best.value


def _reading(unit: ScoreUnit) -> str:
    return f"In {unit.name}, on the samples that each run scored." if unit.name else ""


def metric_table(section: Section, rivals: Collection[Run], metric: Metric) -> Table:
    scores = {}
    for run in section.runs:
        means = own_means(section, run, metric.key)
        scores[run] = [Score(mean, metric.unit) for mean in means]
    if metric.unit in (PERCENT, section.unit):
        mark_best(scores, rivals)
    rows: list[list[Cell]] = [[run.label, *cells, number(run.headline.coverage)] for run, cells in scores.items()]
    header = ["run", *map(heading, section.columns), "coverage"]
    short_note = sentences(_reading(metric.unit), average_definition(section))
    note = sentences(
        metric.definition,
        short_note,
        INTERVALS,
        "Coverage is the share of a run's samples that fitted its window and ended without an error.",
    )
    if metric.key == "score" and any(len(run.replicates) > 1 for run in section.runs):
        header.append("seed SD")
        note += f" Seed SD is the standard deviation of the {heading(section.headline)} score over a run's seeds."
        for run, row in zip(section.runs, rows, strict=True):
            by_seed = _seed_means(section, run)[section.headline]
            row.append(number(statistics.stdev(by_seed), metric.unit) if len(by_seed) > 1 else MISSING)
    return Table(metric.file_name, f"{metric.title} by task", note, header, rows, short_note=short_note)


def axis_table(section: Section, rivals: Collection[Run], axis: Axis) -> Table:
    scores = {}
    for column in section.columns:
        scores[column] = {
            run: [Score(found, section.unit) for found in series(section, run, column, axis)] for run in section.runs
        }
        mark_best(scores[column], rivals)
    rows: list[list[Cell]] = []
    for run in section.runs:
        for column in section.columns:
            if any(cell.estimate.n for cell in scores[column][run]):
                rows.append([run.label, heading(column), *scores[column][run]])
    note = sentences(_reading(section.unit), _axis_definition(axis), INTERVALS)
    header = ["run", "task", *steps_of(section, axis)]
    return Table(f"by_{axis}", f"{score_title(section)} by {axis}", note, header, rows, label_columns=2)


def _axis_definition(axis: Axis) -> str:
    if axis != "language":
        return _AXIS_DEFINITIONS[axis]
    included = [language for language in LANGUAGES if language.counted_as]
    return " ".join(f"{LANGUAGES[language.result_name].title} includes {language.title}." for language in included)


def repository_table(section: Section, rivals: Collection[Run]) -> Table:
    repos = section.repos if len(section.repos) > 1 else []
    scores = {}
    for run in section.runs:
        groups = group_by(run.points(), lambda record: record.repo)
        scores[run] = [Score(estimate(observe(point, repo) for point in groups[repo]), section.unit) for repo in repos]
    mark_best(scores, rivals)
    rows: list[list[Cell]] = []
    for position, repo in enumerate(repos):
        rows.append([repo, *(cells[position] for cells in scores.values())])
    note = sentences(
        f"In {section.unit.name}: the mean of all the samples that a run scored in a repository. Repositories differ "
        "in their mix of tasks, so compare within a row. Here intervals are clustered by question or by context.",
        INTERVALS,
    )
    header = ["repository", *(run.label for run in section.runs)]
    return Table("by_repo", f"{score_title(section)} by repository", note, header, rows)


def checkpoint_table(section: Section) -> Table:
    rows: list[list[Cell]] = []
    for family, runs in section.families.items():
        for run in runs:
            cells = [Score(mean, section.unit) for mean in own_means(section, run)]
            rows.append([family, str(run.step), *cells, number(run.headline.coverage)])
    note = sentences(_reading(section.unit), average_definition(section), INTERVALS)
    header = ["model", "step", *map(heading, section.columns), "coverage"]
    return Table("checkpoints", f"{score_title(section)} by training step", note, header, rows, label_columns=2)


def _seed_means(section: Section, run: Run) -> dict[str, list[float]]:
    """Return, for each column, the score under each seed that has one."""
    means: dict[str, list[float]] = {column: [] for column in section.columns}
    for replicate in run.replicates:
        points = [Point(each.record, each.values["score"]) for each in replicate.outcomes.values() if each.values]
        for column, found in zip(section.columns, task_means(section, points), strict=True):
            if found.n:
                means[column].append(found.mean)
    return means


def seeds_table(section: Section) -> Table:
    rows = []
    for run in section.runs:
        if len(run.replicates) == 1:
            continue
        for column, means in _seed_means(section, run).items():
            if len(means) > 1:
                spread = [statistics.fmean(means), statistics.stdev(means), min(means), max(means)]
                cells = [number(value, section.unit) for value in spread]
                rows.append([run.label, heading(column), str(len(means)), *cells])
    note = (
        f"In {section.unit.name}, over runs that differ only in their seed. SD is the standard deviation of their "
        "scores. In the other tables such runs are one row, in which a sample counts once, with its mean."
    )
    header = ["run", "task", "seeds", "mean", "SD", "lowest", "highest"]
    return Table("seeds", "Spread over seeds", note, header, rows, label_columns=2)


def numbers_table(section: Section) -> Table:
    rows = []
    metrics = metrics_of(section)
    for run in section.runs:
        means = [own_means(section, run, metric.key) for metric in metrics]
        for position, column in enumerate(section.columns):
            for metric, estimates in zip(metrics, means, strict=True):
                found = estimates[position]
                if found.n:
                    exact = [found.mean, *found.interval(metric.unit.lowest, metric.unit.highest)]
                    values = ["" if math.isnan(value) else f"{value:.6f}" for value in exact]
                    rows.append([run.label, column, metric.key, *values, str(found.n), str(found.clusters)])
    note = "For your own plots. Shares run from 0 to 1; low and high are the ends of the 95% interval."
    header = ["run", "task", "metric", "value", "low", "high", "n", "clusters"]
    return Table("numbers", "All estimates as plain numbers", note, header, rows, label_columns=2)
