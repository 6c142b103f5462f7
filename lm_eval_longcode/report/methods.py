"""The methods paragraph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from lm_eval_longcode.report.run_methods import distinct, run_sentences
from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.report.tables.extents import pairing_note
from lm_eval_longcode.report.tables.table import Score, Table
from lm_eval_longcode.report.tables.terms import average_definition, score_definition
from lm_eval_longcode.results.diagnosis import listed, sentences
from lm_eval_longcode.results.headline import MISSING
from lm_eval_longcode.results.statistics import ALPHA
from lm_eval_longcode.results.trends import KEPT_SHARE, REACH_BASE, REACH_SHARE

# By the name of the table that holds them.
_TESTS = {
    "paired": "Runs are compared pair by pair, on the samples that all the runs of a ranking scored.",
    "ways": "A model's ways of getting at the code are compared on the samples that all of them scored.",
    "slope": "A slope is the least-squares change of the lengths' mean scores per doubling of length.",
    "middle": "The score at a depth of 40 to 60% is tested against those in the first and the last 20%.",
}


def methods(section: Section, tables: Sequence[Table]) -> str:
    """Describe the runs, and the intervals and tests that `tables` hold."""
    parts = [part for run in section.runs for part in run.parts]
    tools = f"lm-eval-longcode {distinct(version for part in parts for version in part.plugin_versions)}"
    if harness := distinct(part.harness_version for part in parts):
        tools += f" and lm-evaluation-harness {harness}"
    scorers = distinct(str(record.scorer_version) for run in section.runs for record in run.records if record.scores)
    return sentences(
        f"We evaluated {section.title} (dataset hash {section.hash}, prompt version {section.prompt_version}, scorer "
        f"version {scorers or 'unknown'}) with {tools}.",
        *run_sentences(section),
        _truncation(section),
        _lost_samples(section),
        score_definition(section),
        average_definition(section),
        _intervals(section, tables),
        _extents(section),
        *_tests(tables),
    )


def _truncation(section: Section) -> str:
    """Say that no prompt was truncated only of the runs for which that was checked."""
    by_check = defaultdict(list)
    for run in section.runs:
        if not run.settings.is_baseline:
            checks = {part.truncation_check for part in run.parts}
            by_check[next(check for check in ("none", "usage", "tokens") if check in checks)].append(run.label)
    texts = []
    for check, labels in by_check.items():
        whose = f" for {listed(labels)}" if len(by_check) > 1 else ""
        if check == "none":
            texts.append(f"For {listed(labels)}, it could not be checked whether the server truncated prompts.")
        elif check == "usage":
            texts.append(f"No prompt was truncated{whose}, by the server's own token counts.")
        else:
            texts.append(f"No prompt was truncated{whose}.")
    return sentences(*texts)


def _lost_samples(section: Section) -> str:
    statuses = {record.status for run in section.runs for record in run.records}
    return sentences(
        "Samples that did not fit the window or ended in an error were left out."
        if statuses & {"too_long", "error"}
        else "",
        "Replies that could not be parsed scored 0." if "unparsed" in statuses else "",
    )


def _intervals(section: Section, tables: Sequence[Table]) -> str:
    if not any(isinstance(cell, Score) and cell.ends for table in tables for row in table.rows for cell in row):
        return ""
    cluster = "repository"
    if len(section.repos) < 2:
        cluster = "question" if section.pairs_questions else "context"
        cluster += " (the samples name fewer than two repositories)"
    text = f"Intervals are 95% t-intervals from a jackknife that leaves out one {cluster} at a time"
    if section.pairs_questions:
        text += ", widened by any covariance of samples that share a context"
    return f"{text}."


def _extents(section: Section) -> str:
    if not any(run.headline.effective_length.length for run in section.runs):
        return ""
    if section.suite.is_likelihood:
        return (
            f"The reach is the longest distance from a definition to its probe up to which the gain keeps "
            f"{REACH_SHARE:.0%} of its value at the length {REACH_BASE}, on the same groups."
        )
    return (
        f"The effective length is the longest up to which a run keeps {KEPT_SHARE:.0%} of its score at its shortest "
        f"length. {pairing_note(section)}"
    )


def _tests(tables: Sequence[Table]) -> Iterable[str]:
    """Describe the tests that gave a p-value."""
    made = {table.name: rows for table in tables if table.name in _TESTS and (rows := _tested_rows(table))}
    yield from (text for name, text in _TESTS.items() if name in made)
    rows = [row for tested in made.values() for row in tested]
    kinds = []
    if any(row["95% interval"] != MISSING for row in rows):
        kinds.append(f"{'paired ' if 'paired' in made else ''}t-tests with the intervals' standard error")
    if any(row["95% interval"] == MISSING for row in rows):
        kinds.append("sign tests where all clusters agree exactly")
    if kinds:
        yield f"Tests are two-sided, at the {ALPHA:.0%} level: {listed(kinds)}."
    if any(len(tested) > 1 for tested in made.values()):
        yield "Holm's correction covers the tests of averages apart from those of single tasks."


def _tested_rows(table: Table) -> list[dict[str, str]]:
    rows = [dict(zip(table.header, row, strict=True)) for row in table.text_rows]
    return [row for row in rows if row["p (Holm)"] != MISSING]
