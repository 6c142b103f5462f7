"""The headline of one run on one suite."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.results import diagnosis as cautions
from lm_eval_longcode.results import trends
from lm_eval_longcode.results.diagnosis import counted, is_repeated_output, length_span, sentences, tasks_and_lengths
from lm_eval_longcode.results.means import Point, average, sorted_lengths
from lm_eval_longcode.results.settings import condition, subset
from lm_eval_longcode.results.statistics import Estimate
from lm_eval_longcode.results.trends import Extent
from lm_eval_longcode.suites import KINDS, Suite, kinds_of
from lm_eval_longcode.suites.judging import judge

MISSING = "–"


class ScoreUnit(NamedTuple):
    name: str  # as in "in percent"
    difference_name: str  # as in "3.1 points"
    symbol: str
    scale: float
    digits: int
    lowest: float  # before scaling
    highest: float

    def write(self, value: float, sign: str = "") -> str:
        if math.isnan(value):
            return MISSING
        rounded = round(value * self.scale, self.digits) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        return f"{rounded:{sign}.{self.digits}f}"


PERCENT = ScoreUnit("percent", "points", "%", scale=100, digits=1, lowest=0, highest=1)
BITS = ScoreUnit("bits", "bits", "bits", scale=1, digits=2, lowest=-math.inf, highest=math.inf)
BITS_PER_BYTE = ScoreUnit("bits per byte", "bits per byte", "", scale=1, digits=3, lowest=0, highest=math.inf)
COUNT = ScoreUnit("", "", "", scale=1, digits=1, lowest=0, highest=math.inf)


def unit_of(suite: Suite) -> ScoreUnit:
    return BITS if suite.is_likelihood else PERCENT


Facts = Mapping[str, Any]  # of a task, as `run.facts.provenance` gives them


@dataclass(frozen=True)
class Headline:
    suite: Suite
    official: bool
    facts: Facts
    kinds: list[str]  # the tasks in which it scored any sample
    lengths: list[str]  # likewise
    score: Estimate  # the plain mean of those tasks, as in the harness's results
    effective_length: Extent  # for a suite that is scored by likelihood, the reach
    coverage: float
    coverage_cause: str  # empty if all samples were scored
    warnings: list[str]

    @property
    def scope(self) -> str:
        """What the score rests on, such as `300 questions of callers and flow at 8k to 32k`."""
        text = counted(self.score.n, "question") + tasks_and_lengths(self.suite, self.kinds, self.lengths)
        return "; ".join(filter(None, [text, subset(self.facts)]))

    def sentence(self, model: str) -> str:
        """Return what a model card can paste."""
        title = f"{self.suite.title}'s official data" if self.official else self.suite.title
        data = f"dataset {self.facts['dataset_name']}, hash {self.facts['dataset_hash']}"
        if way := condition(self.facts):
            data += f"; {way}"
        coverage = f"coverage is {PERCENT.write(self.coverage)}%"
        if self.coverage_cause:
            coverage += f" ({self.coverage_cause})"
        if not self.score.n:
            return f"On {title} ({data}), {model} has no score, and {coverage}."
        return sentences(
            f"On {title} ({data}; {self.scope}), {model} {self._score_words()}.",
            f"{self._length_words()}, and {coverage}." if self.suite.has_lengths else f"Its {coverage}.",
            self.error_range,
        )

    @property
    def error_range(self) -> str:
        if not self.score.bounds or self.suite.is_likelihood:
            return ""
        low, high = map(PERCENT.write, self.score.bounds)
        errors = counted(self.score.errors, "sample")
        return f"With the {errors} that ended in an error, the full score lies between {low} and {high}."

    def _score_words(self) -> str:
        unit = unit_of(self.suite)
        value = unit.write(self.score.mean)
        words = f"gains {value} bits a probe" if self.suite.is_likelihood else f"scores {value}%"
        if self.suite.main_key == "f1":
            words += " F1"
        if not self.score.has_interval:
            return f"{words} (the samples give no interval)"
        low, high = map(unit.write, self.score.interval(unit.lowest, unit.highest))
        return f"{words} (95% interval {low} to {high})"

    def _length_words(self) -> str:
        found = self.effective_length
        name = "reach" if self.suite.is_likelihood else "effective length"
        if found.length is None:
            return f"It has no {name} ({found.remark})"
        remarks = [f"95% interval {found.interval}" if found.interval else "", found.remark]
        words = f"Its {name} is {found.length if found.first_failing else f'at least {found.length}'}"
        return f"{words} ({'; '.join(filter(None, remarks))})" if any(remarks) else words


def headlines(tasks: Iterable[tuple[Facts, Iterable[Record]]]) -> list[Headline]:
    """Return a headline for each suite, dataset and condition among a run's tasks."""
    groups: dict[tuple[object, ...], tuple[Facts, list[Record]]] = {}
    for facts, records in tasks:
        for record in records:
            key = (KINDS[record.kind].suite.name, record.official, facts["dataset_hash"], condition(facts))
            groups.setdefault(key, (facts, []))[1].append(record)
    return [headline(records, facts) for facts, records in groups.values()]


def headline(records: Iterable[Record], facts: Facts) -> Headline:
    """Sum up one or more records of one suite. Those that share an id, as seeds do, count once, with their mean."""
    samples = defaultdict(list)
    for record in records:
        samples[record.kind, record.id].append(record if record.scores else judge(record))
    draws = [draw for group in samples.values() for record in group for draw in (record, *record.other_draws)]
    asked = []
    points = []
    errors = []
    for group in samples.values():
        asked.append(group[0])
        if judged := [record for record in group if record.scores]:
            points.append(Point(judged[0], fmean(record.scores["score"] for record in judged)))
        elif group[0].status == "error":
            errors.append(group[0])
    suite = KINDS[asked[0].kind].suite
    scored = [point.record for point in points]
    kinds = [kind.name for kind in kinds_of(suite) if any(record.kind == kind.name for record in scored)]
    return Headline(
        suite=suite,
        official=asked[0].official,
        facts=facts,
        kinds=kinds,
        lengths=sorted_lengths(record.length for record in scored),
        score=average(points, kinds, errors),
        effective_length=effective_length(suite, asked, points, kinds),
        coverage=fmean(draw.status in SCORED for draw in draws),
        coverage_cause=_coverage_cause(draws),
        warnings=[
            *cautions.reply_cautions(draws),
            *cautions.question_cautions(scored),
            *cautions.context_cautions(scored),
        ],
    )


def effective_length(suite: Suite, asked: Sequence[Record], points: Sequence[Point], kinds: Sequence[str]) -> Extent:
    """Return the effective length against the shortest length that was asked, or the reach; or why there is none."""
    lengths = sorted_lengths(record.length for record in asked)
    if not lengths or not kinds:
        return Extent(remark="nothing was scored" if lengths else "")
    if len(lengths) == 1:
        return Extent(remark=f"only {lengths[0]} was run")
    if suite.is_likelihood:
        return trends.reach(points, kinds)
    base = lengths[0]
    usable = trends.usable_lengths(asked, kinds, points)
    if base not in usable:
        return Extent(remark=f"too few samples at {base}")
    at_base = average((point for point in points if point.record.length == base), kinds)
    if at_base.mean == 0 or at_base.mean <= at_base.margin:
        return Extent(remark=f"its {base} score is {'not clearly above 0' if at_base.mean else '0'}")
    found = trends.effective_length(points, kinds, usable)
    failing = [record for record, _ in points if record.length == found.first_failing]
    if 2 * sum(map(is_repeated_output, failing)) > len(failing):
        return Extent(remark=f"most replies at {found.first_failing} are repeated output")
    remarks = [found.remark]
    if found.length and base != suite.default_lengths[0]:
        remarks.append(f"against {base}")
    if found.length == usable[-1] != lengths[-1]:
        remarks.append("longer not scored")
    return found._replace(remark="; ".join(filter(None, remarks)))


def _coverage_cause(draws: Sequence[Record]) -> str:
    causes = []
    for status, what in (("too_long", "did not fit the window"), ("error", "ended in an error")):
        if lost := [draw for draw in draws if draw.status == status]:
            where = length_span(draw.length for draw in lost)
            causes.append(f"{counted(len(lost), 'sample')} {f'at {where} ' if where else ''}{what}")
    return "; ".join(causes)
