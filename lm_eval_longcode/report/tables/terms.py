"""Definitions of the metrics, for the notes of the tables and for the methods paragraph."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.results.headline import BITS_PER_BYTE, COUNT, PERCENT, ScoreUnit
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.kind import AnswerForm


class Metric(NamedTuple):
    key: str  # in an outcome's values
    file_name: str
    title: str
    definition: str
    unit: ScoreUnit = PERCENT


_SCORES: dict[AnswerForm, str] = {
    "names": "the F1 of the reply's names against the gold ones",
    "lines": "the F1 of the reply's lines against the gold ones",
    "functions": "an F1 in which each rightly named function counts by its CodeBLEU against the gold one",
    "page": "the BLEU of the reply against the gold entry",
    "probes": "its gain: the bits that a probe's target costs when the definitions' names are deranged, less its own",
}
_METRICS = [
    Metric("recall", "recall", "Recall", "Recall is the share of the gold that the reply gives."),
    Metric("precision", "precision", "Precision", "Precision is the share of the reply's items that are gold."),
    Metric("exact_match", "exact_match", "Exact match", "Exact match is the share of samples with an F1 of 1."),
    Metric("pass@0.5", "pass", "Pass@0.5", "Pass@0.5 is the share of samples with an F1 of 0.5 or more."),
    Metric("turns", "turns", "Turns", "Turns are an episode's replies, the answering one included.", COUNT),
]
_PROBE_METRICS = [
    Metric(
        "exact_match", "exact_match", "Exact match", "Exact match is the share of targets that greedy decoding gives."
    ),
    Metric(
        "bits_per_byte",
        "bits_per_byte",
        "Bits per byte",
        "Bits per byte is what the true targets cost. Lower is better.",
        BITS_PER_BYTE,
    ),
]
INTERVALS = "Intervals are 95% ones, and are left out where the samples are too few or all agree. n counts questions."


def score_title(section: Section) -> str:
    return section.suite.main_key.capitalize()


def score_definition(section: Section) -> str:
    titles = defaultdict(list)
    for kind in section.kinds:
        titles[KINDS[kind].answer].append(KINDS[kind].title)
    if len(titles) == 1:
        return f"A sample's score is {_SCORES[next(iter(titles))]}."
    parts = [f"{_SCORES[form]} ({', '.join(names)})" for form, names in titles.items()]
    return f"A sample's score is {'; '.join(parts[:-1])}; or {parts[-1]}."


def average_definition(section: Section) -> str:
    if len(section.kinds) == 1:
        return ""
    if section.averaged_kinds == section.kinds:
        return "The average is the plain mean of the tasks."
    return f"The average is the plain mean of {', '.join(KINDS[kind].title for kind in section.averaged_kinds)}."


def metrics_of(section: Section) -> list[Metric]:
    """Return the suite's metrics, the score first."""
    metrics = [Metric("score", "main", score_title(section), score_definition(section), section.unit)]
    if section.suite.is_likelihood:
        return metrics + _PROBE_METRICS
    known = {metric.key: metric for metric in _METRICS}
    for key in dict.fromkeys(["recall", "precision", *section.suite.other_keys]):
        metrics.append(known.get(key) or Metric(key, key, key, ""))
    return metrics
