"""One model's ways of getting at the code, side by side."""

from __future__ import annotations

from collections.abc import Sequence

from lm_eval_longcode.report.estimates import differences
from lm_eval_longcode.report.runs import SampleKey, Section
from lm_eval_longcode.report.tables.comparisons import HOLM_NOTE
from lm_eval_longcode.report.tables.table import TEST_HEADER, Cell, Score, Table, number, tested_cells, whole
from lm_eval_longcode.report.tables.terms import INTERVALS, score_title
from lm_eval_longcode.report.ways import Way
from lm_eval_longcode.results.diagnosis import length_span, sentences
from lm_eval_longcode.results.headline import COUNT, MISSING
from lm_eval_longcode.results.means import average
from lm_eval_longcode.results.statistics import holm

_PAID = "Tokens paid for are a sample's mean tokens in replies and in prompts, less those that a prompt cache served."


def ways_table(section: Section, models: Sequence[Sequence[Way]]) -> Table:
    rows: list[list[Cell]] = []
    verdicts = {"below": "worse", "above": "better", "neither": "no difference shown"}
    for first, *others in models:
        if not first.score.n:
            continue
        lengths = length_span(point.record.length for point in first.run.points_on(first.shared))
        found = [average(differences(way.run, first.run, way.shared), way.kinds) for way in others]
        tests = [[MISSING] * (1 + len(TEST_HEADER))]
        for difference, p in zip(found, holm([difference.p for difference in found]), strict=True):
            tests.append(tested_cells(difference, p, section.unit, **verdicts))
        for way, cells in zip([first, *others], tests, strict=True):
            rows.append([way.run.label, lengths, Score(way.score, section.unit), whole(way.paid), *cells])
    note = sentences(
        f"In {section.unit.name}, on the samples that all of a model's ways scored. A difference is from the model's "
        "first row.",
        _PAID,
        HOLM_NOTE.format(families="over a model's ways"),
    )
    header = ["run", "lengths", score_title(section), "tokens paid for", "difference", *TEST_HEADER]
    return Table("ways", "Ways of giving the code", note, header, rows)


def ways_by_length_table(section: Section, models: Sequence[Sequence[Way]]) -> Table:
    rows: list[list[Cell]] = []
    for way in (way for ways in models for way in ways):
        for length, score in way.scores.items():
            rows.append([way.run.label, length, Score(score, section.unit), *_effort(way, way.samples[length])])
    note = sentences(
        f"In {section.unit.name}, on the same questions for each of a model's ways and at each length.",
        _PAID,
        "Evidence recall is the share of a question's evidence that was retrieved.",
        INTERVALS,
    )
    header = ["run", "length", score_title(section), "prompt tokens", "tokens paid for", "turns", "evidence recall"]
    return Table("ways_by_length", "Ways of giving the code, by length", note, header, rows, label_columns=2)


def _effort(way: Way, samples: Sequence[SampleKey]) -> list[str]:
    return [
        whole(way.mean("prompt_tokens", samples)),
        whole(way.paid_on(samples)),
        number(way.mean("turns", samples), COUNT),
        number(way.mean("evidence_recall", samples)),
    ]
