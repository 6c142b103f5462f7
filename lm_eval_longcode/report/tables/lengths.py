"""Whether a run degrades with length or depth, and whether faster than another."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from lm_eval_longcode.report.estimates import differences, kinds_along
from lm_eval_longcode.report.ranking import Ranking
from lm_eval_longcode.report.runs import AVERAGE, Run, Section, sample_key
from lm_eval_longcode.report.tables.comparisons import HOLM_NOTE
from lm_eval_longcode.report.tables.extents import pairing_note
from lm_eval_longcode.report.tables.table import TEST_HEADER, Table, heading, signed, signed_interval, tested_cells
from lm_eval_longcode.results import trends
from lm_eval_longcode.results.diagnosis import sentences
from lm_eval_longcode.results.headline import MISSING
from lm_eval_longcode.results.means import Point, average, group_by, length_of, sorted_lengths
from lm_eval_longcode.results.statistics import Estimate, holm_apart

_HOLM_OF_A_RUN = HOLM_NOTE.format(families="over each run's tasks, apart from its average")


class _Test(NamedTuple):
    owner: Run | Ranking  # its tests of tasks are corrected together, and apart from those of averages
    labels: list[str]
    column: str
    found: Estimate
    below: str  # the verdict if it is significantly below 0
    above: str


def _tested_rows(section: Section, tests: Sequence[_Test], neither: str) -> list[list[str]]:
    tests = [test for test in tests if test.found.n]
    adjusted = holm_apart([((test.owner, test.column == AVERAGE), test.found.p) for test in tests])
    rows = []
    for test, p in zip(tests, adjusted, strict=True):
        cells = tested_cells(test.found, p, section.unit, below=test.below, above=test.above, neither=neither)
        rows.append([*test.labels, *cells])
    return rows


def _span(lengths: Sequence[str]) -> str:
    return f"{lengths[0]}–{lengths[-1]}" if lengths else MISSING


def slope_table(section: Section) -> Table:
    tests = []
    for run, column in itertools.product(section.runs, section.columns):
        kinds = section.kinds_of(column)
        lengths = trends.usable_lengths(run.asked, kinds, run.points())
        found = trends.slope(run.points(), kinds, lengths, by_question=section.pairs_questions)
        labels = [run.label, heading(column), _span(lengths)]
        tests.append(_Test(run, labels, column, found, below="falls", above="rises"))
    rows = _tested_rows(section, tests, neither="no change shown")
    note = sentences(
        f"The slope is the change of score, in {section.unit.difference_name}, for each doubling of length: a "
        "least-squares line through the lengths at which the run scored enough samples.",
        pairing_note(section),
        _HOLM_OF_A_RUN,
    )
    header = ["run", "task", "lengths", "slope", *TEST_HEADER]
    return Table("slope", "Change per doubling of length", note, header, rows, label_columns=2)


def paired_slope_table(section: Section, rankings: Sequence[Ranking]) -> Table:
    tests = []
    for ranking in rankings:
        for first, second in ranking.pairs:
            points = differences(first, second, ranking.samples)
            of_first = first.points_on(ranking.samples)
            asked = [record for record in first.asked if sample_key(record) in second.outcomes]
            for column, kinds in ranking.columns.items():
                lengths = trends.usable_lengths(asked, kinds, points)
                found = trends.slope(points, kinds, lengths, by_question=section.pairs_questions)
                first_slope = trends.slope(of_first, kinds, lengths, by_question=section.pairs_questions).mean
                does = "falls faster" if min(first_slope, first_slope - found.mean) < 0 else "rises less"
                labels = [first.label, second.label, heading(column), _span(lengths)]
                tests.append(_Test(ranking, labels, column, found, below=f"A {does}", above=f"B {does}"))
    rows = _tested_rows(section, tests, neither="no difference shown")
    note = sentences(
        f"A's slope less B's, in {section.unit.difference_name} for each doubling of length, on the samples of the "
        "paired differences.",
        HOLM_NOTE.format(families="within each ranking, those of averages apart from those of tasks"),
    )
    header = ["A", "B", "task", "lengths", "A - B", *TEST_HEADER]
    return Table("slope_paired", "Paired differences of slopes", note, header, rows, label_columns=3)


def loss_table(section: Section) -> Table:
    unit = section.unit
    base = sorted_lengths(record.length for run in section.runs for record in run.asked)[0]
    rows = []
    for run in section.runs:
        losses = (Point(record, -change) for record, change in trends.changes_since(run.points(), base))
        by_length = group_by(losses, length_of)
        for column, length in itertools.product(section.columns, section.lengths):
            loss = average(by_length[length], section.kinds_of(column))
            if loss.n:
                cells = [signed(loss.mean, unit), signed_interval(loss, unit), str(loss.n)]
                rows.append([run.label, heading(column), length, *cells])
    note = (
        f"A question's score at {base} less its score at a greater length, in {unit.difference_name}, over the n "
        "questions that were scored at both. A positive loss is a fall."
    )
    header = ["run", "task", "length", "loss", "95% interval", "n"]
    return Table("length_loss", f"Loss against {base}", note, header, rows, label_columns=2)


def middle_table(section: Section) -> Table:
    tests = []
    for run, column in itertools.product(section.runs, section.columns):
        found = trends.middle_against_ends(run.points(), kinds_along(section, column, "depth"))
        if found.has_enough_samples:
            labels = [run.label, heading(column)]
            tests.append(_Test(run, labels, column, found, below="middle is worse", above="middle is better"))
    rows = _tested_rows(section, tests, neither="no difference shown")
    note = sentences(
        f"In {section.unit.difference_name}: the score where the gold lies at a depth of 40 to 60%, less the mean of "
        "the scores where it lies in the first and in the last 20%.",
        _HOLM_OF_A_RUN,
    )
    header = ["run", "task", "middle - ends", *TEST_HEADER]
    return Table("middle", "The middle against the ends", note, header, rows, label_columns=2)
