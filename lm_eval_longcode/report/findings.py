"""What a reader of the report must be warned of."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from lm_eval_longcode.report.ranking import Ranking, compared_runs
from lm_eval_longcode.report.runs import Run, Section
from lm_eval_longcode.results.diagnosis import listed
from lm_eval_longcode.results.migration import SAMPLED_BY_MISTAKE
from lm_eval_longcode.scoring.grades import SCORER_VERSION


def report_notes(sections: Sequence[Section]) -> Iterator[str]:
    for suite in dict.fromkeys(section.suite for section in sections):
        alike = [section for section in sections if section.suite == suite]
        if len(alike) > 1:
            data = "; ".join(f"{s.title} has hash {s.hash} and prompt version {s.prompt_version}" for s in alike)
            yield f"Runs on different data are not compared, since their samples are not the same: {data}."


def score_notes(section: Section) -> list[str]:
    """Return the warnings that bear on every table of scores. One that holds for several runs is given once."""
    labels = defaultdict(list)
    for run in section.runs:
        for note in _run_notes(run):
            labels[note].append(run.label)
    notes = list(_scorer_notes(section))
    for note, names in labels.items():
        notes.append(note if len(names) == len(section.runs) > 1 else f"{listed(names)}: {note}")
    return notes


def own_samples_notes(section: Section) -> list[str]:
    """Return the warnings for a table in which each run stands with the samples that it scored."""
    if len({frozenset(run.scored) for run in section.runs if run.scored}) < 2:
        return []
    return [
        "The runs scored different samples, so their own scores cannot be compared. Use the ranking and the paired "
        "differences."
    ]


def unranked_notes(section: Section, rankings: Sequence[Ranking]) -> Iterator[str]:
    compared = compared_runs(section)
    for run in compared:
        if len(compared) > 1 and not any(run in ranking.members for ranking in rankings):
            yield f"{run.label} is not ranked: it shares no scored sample with another run."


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


def _run_notes(run: Run) -> Iterator[str]:
    if any(part.sent.get("sampled_by_mistake") for part in run.parts):
        yield SAMPLED_BY_MISTAKE
    if run.headline.error_range:
        yield run.headline.error_range
    yield from run.headline.warnings
    counts = run.counts
    incidents = {
        "were cut short by the window": counts.window_full,
        "were withheld by a content filter": counts.filtered,
        "ended with only reasoning": counts.reasoning_only,
        "had a reply that was too large to read": counts.oversized,
    }
    happened = [f"{number} {what}" for what, number in incidents.items() if number]
    if happened:
        yield f"Of {counts.samples} samples, {listed(happened)}."
    if len(counts.served_models) > 1:
        yield f"The server gave its replies several model names: {listed(counts.served_models)}."
