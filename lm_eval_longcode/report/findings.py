"""The sentences that go with the tables: whether the lead is significant, and what a reader must be warned of."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from lm_eval_longcode.legacy.runs import SAMPLED_BY_MISTAKE
from lm_eval_longcode.report.methods import listed
from lm_eval_longcode.report.ranking import Comparison, Ranking, compared_runs
from lm_eval_longcode.report.runs import Run, Section
from lm_eval_longcode.report.statistics import ALPHA
from lm_eval_longcode.report.tables.account import counts_of
from lm_eval_longcode.report.tables.table import p_value, signed, signed_interval
from lm_eval_longcode.scoring.grades import SCORER_VERSION


def lead(section: Section, ranking: Ranking, comparisons: Sequence[Comparison]) -> str:
    """Say whether the first run's lead over the second is significant, by their row of the paired differences."""
    if len(ranking.runs) < 2:
        return ""
    first, second = ranking.runs[:2]
    row = next(
        comparison
        for comparison in comparisons
        if {comparison.first, comparison.second} == {first, second} and comparison.column == section.headline
    )
    difference = row.difference if row.first is first else row.difference._replace(mean=-row.difference.mean)
    evidence = f"{signed(difference.mean)} points on the {difference.n} samples that both scored"
    if difference.has_interval:
        evidence += f", 95% interval {signed_interval(difference)}"
    if math.isnan(row.adjusted_p):
        return f"There are too few samples to test {first.label} against {second.label}: {evidence}."
    p = p_value(row.adjusted_p)
    evidence += f", p {p.replace('<', '< ') if p.startswith('<') else f'= {p}'} after Holm's correction"
    if ranking.rank(second) == 1:
        return f"{first.label} and {second.label} tie in the ranking: {evidence}."
    verdict = "is significant" if row.adjusted_p < ALPHA and difference.mean > 0 else "is not significant"
    return f"The lead of {first.label} over {second.label} {verdict}: {evidence}."


def report_notes(sections: Sequence[Section]) -> Iterator[str]:
    for suite in dict.fromkeys(section.suite for section in sections):
        alike = [section for section in sections if section.suite == suite]
        if len(alike) > 1:
            data = "; ".join(f"{s.title} has hash {s.hash} and prompt version {s.prompt_version}" for s in alike)
            yield f"Runs on different data are not compared, since their samples are not the same: {data}."


def section_notes(section: Section, ranking: Ranking) -> Iterator[str]:
    yield from _scorer_notes(section)
    yield from _ranking_notes(section, ranking)
    for run in section.runs:
        yield from _run_notes(run)


def _scorer_notes(section: Section) -> Iterator[str]:
    labels: dict[int, list[str]] = {}
    for run in section.runs:
        for version in sorted({record.scorer_version for record in run.records if record.scores}):
            labels.setdefault(version, []).append(run.label)
    versions = "; ".join(f"version {version} for {listed(names)}" for version, names in sorted(labels.items()))
    fix = "`longcode rescore RUN --out RUN2` scores a run's saved replies again"
    if len(labels) > 1:
        yield f"The runs differ in scorer version ({versions}), so their scores cannot be compared. {fix}."
    elif labels and SCORER_VERSION not in labels:
        yield f"The scores are of scorer version {min(labels)}, and the present one is {SCORER_VERSION}. {fix}."


def _ranking_notes(section: Section, ranking: Ranking) -> Iterator[str]:
    for run, reason in ranking.left_out.items():
        yield f"{run.label} is left out of the ranking: {reason}."
    if any(not {kind for kind, _ in run.scored}.issuperset(ranking.kinds) for run in ranking.left_out):
        yield "To rank all runs on fewer tasks, name those with --tasks."
    runs = [run for run in compared_runs(section) if run not in ranking.left_out]
    if len(runs) > 1 and not ranking.runs:
        yield "In some task no sample was scored by all the runs, so they are not ranked."
    elif len({frozenset(run.scored) for run in compared_runs(section)}) > 1:
        yield (
            "The runs scored different samples, so the rows of the main table cannot be compared. Use the ranking "
            "and the paired differences."
        )


def _run_notes(run: Run) -> Iterator[str]:
    if any(part.sent.get("sampled_by_mistake") for replicate in run.replicates for part in replicate.parts):
        yield f"{run.label}: {SAMPLED_BY_MISTAKE}"
    counts = counts_of(run)
    incidents = {
        "were cut short by the window": counts.window_full,
        "were withheld by a content filter": counts.filtered,
        "ended with only reasoning": counts.reasoning_only,
    }
    happened = [f"{number} {what}" for what, number in incidents.items() if number]
    if happened:
        yield f"{run.label}: of {counts.samples} samples, {listed(happened)}."
    if len(counts.served_models) > 1:
        yield f"{run.label}: the server gave its replies several model names: {listed(counts.served_models)}."
