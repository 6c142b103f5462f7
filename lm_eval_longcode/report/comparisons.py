"""Runs against each other, always on the samples that all of them scored."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from lm_eval_longcode.report.runs import Run, Section, measure, observe
from lm_eval_longcode.report.scores import columns, of_task
from lm_eval_longcode.report.statistics import Estimate, estimate, holm
from lm_eval_longcode.report.table import AVERAGE, MISSING, Table, cell, heading, number

ALPHA = 0.05


def rivals(section: Section) -> list[Run]:
    """The models; with fewer than two of them, the baselines too."""
    runs = [run for run in section.runs if run.has_context and run.scored()]
    models = [run for run in runs if not run.is_baseline]
    return models if len(models) > 1 else runs


def paired(first: Run, second: Run, kinds: list[str]) -> Iterator[tuple[str, Estimate, Estimate, Estimate]]:
    """For each task: the two runs' scores on their common samples, and the difference."""
    theirs = {record.id: record for record in second.scored()}
    common = first.scored(lambda record: record.id in theirs)
    for kind in kinds:
        ours = [record for record in common if kind in (record.kind, AVERAGE)]
        if ours and (kind != AVERAGE or len({record.kind for record in ours}) > 1):
            differences = (observe(r, r.scores["score"] - theirs[r.id].scores["score"]) for r in ours)
            yield kind, measure(ours), measure(theirs[record.id] for record in ours), estimate(differences)


def _difference(found: Estimate) -> list[str]:
    ends = (number(max(-1, min(1, found.mean + sign * found.margin)), sign="+") for sign in (-1, 1))
    return [number(found.mean, sign="+"), MISSING if math.isnan(found.margin) else f"[{', '.join(ends)}]", str(found.n)]


def paired_table(section: Section) -> Table:
    pairs = itertools.combinations(rivals(section), 2)
    found = [(a, b, *result) for a, b in pairs for result in paired(a, b, columns(section))]
    rows = []
    for (a, b, kind, _, _, difference), p in zip(found, holm([item[-1].p for item in found]), strict=True):
        verdict = "no difference shown" if not p < ALPHA else "A is better" if difference.mean > 0 else "B is better"
        shown = MISSING if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"
        rows.append([a.label, b.label, heading(kind), *_difference(difference), shown, verdict])
    note = (
        "In points, on the samples that both runs scored, joined by id. Each interval is a plain 95% one. The p-values "
        f"are corrected by Holm's method over all {len(rows)} rows, and the verdict follows them."
    )
    header = ["A", "B", "task", "A - B", "95% interval", "n", "p (Holm)", "verdict"]
    return Table("paired", "Paired differences", note, header, rows, len(rows) > 30)


def ranking_table(section: Section) -> Table:
    runs = rivals(section)
    common = set.intersection(*({record.id for record in run.scored()} for run in runs)) if len(runs) > 1 else set()
    shared = {run: run.scored(lambda record: record.id in common) for run in runs if common}
    kinds = [kind for kind in section.kinds if any(r.kind == kind for records in shared.values() for r in records)]
    means = {run: measure(records).mean for run, records in shared.items()}
    rows = [
        [str(1 + sum(other > means[run] for other in means.values())), run.label]
        + [cell(of_task(shared[run], kind, kinds)) for kind in (AVERAGE, *kinds)]
        for run in sorted(shared, key=lambda run: -means[run])
    ]
    note = (
        f"On the {len(common)} samples that all these runs scored. A run with a shorter window misses the hardest "
        "samples, so its own average is no ground for a rank."
    )
    return Table("ranking", "Ranking on common samples", note, ["rank", "run", *map(heading, (AVERAGE, *kinds))], rows)


def memorisation_table(section: Section) -> Table:
    rows = [
        [full.label, blind.label, heading(kind), cell(with_code), cell(without), *_difference(difference)]
        for blind, full in itertools.product(section.runs, section.runs)
        if not blind.has_context
        and full.has_context
        and (full.model, full.is_baseline) == (blind.model, blind.is_baseline)
        for kind, with_code, without, difference in paired(full, blind, columns(section))
    ]
    note = "The same questions without the code, or without tools. What a model scores there, it knew or guessed."
    header = ["run", "run without context", "task", "with context", "without", "difference", "95% interval", "n"]
    return Table("memorisation", "Memorisation check", note, header, rows)
