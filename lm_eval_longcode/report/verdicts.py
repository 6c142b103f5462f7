"""The sentences that say who is ahead. Each reads its numbers from one ranking."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from lm_eval_longcode.report.ranking import Comparison, Ranking
from lm_eval_longcode.report.runs import Run, Section
from lm_eval_longcode.report.tables.table import is_blunted, p_value, signed, signed_interval
from lm_eval_longcode.results.diagnosis import counted, length_span, listed, sentences, tasks_and_lengths
from lm_eval_longcode.results.statistics import ALPHA
from lm_eval_longcode.suites import KINDS


def scope(section: Section, ranking: Ranking) -> str:
    """Name a ranking's samples, such as `750 samples (150 questions) of callers at 8k to 128k`."""
    score = ranking.scores[ranking.runs[0]]
    text = counted(score.samples, "sample")
    if score.n != score.samples:
        text += f" ({counted(score.n, 'question')})"
    return text + tasks_and_lengths(section.suite, ranking.kinds, ranking.lengths)


def lead(section: Section, rankings: Sequence[Ranking]) -> str:
    """Say whether the best model's lead over the next is significant. A lone model is set against the best baseline."""
    if not rankings:
        return ""
    ranking = rankings[0]
    best = next((run for run in ranking.runs if run.is_contender), ranking.runs[0])
    first, second = sorted([best, _rival(ranking, best)], key=ranking.runs.index)
    test = ranking.main_test(first, second)
    evidence = _evidence(section, ranking, test)
    if math.isnan(test.adjusted_p):
        return f"There are too few samples to test {first.label} against {second.label}: {evidence}"
    if ranking.rank(first) == ranking.rank(second):
        return f"{first.label} and {second.label} tie in the ranking: {evidence}"
    verdict = "is significant" if test.adjusted_p < ALPHA else "is not significant"
    return f"The lead of {first.label} over {second.label} {verdict}: {evidence}"


def standing_apart(section: Section, rankings: Sequence[Ranking]) -> Iterator[str]:
    """For each run outside the main ranking, say why, and how it does on the samples that it has."""
    for ranking in rankings[1:]:
        for run in ranking.newcomers:
            test = ranking.main_test(run, _rival(ranking, run))
            if math.isnan(test.adjusted_p):
                verdict = "has too few samples for a test against"
            elif test.adjusted_p < ALPHA:
                verdict = "is significantly ahead of" if test.difference.mean > 0 else "is significantly behind"
            else:
                verdict = "does not differ significantly from"
            yield (
                f"{run.label} stands apart from the ranking: {_what_it_lacks(run, rankings[0])}. On the rest it "
                f"{verdict} {test.second.label}, the best of the others there: {_evidence(section, ranking, test)}"
            )


def _rival(ranking: Ranking, run: Run) -> Run:
    return next(other for other in ranking.runs if other is not run)


def _evidence(section: Section, ranking: Ranking, test: Comparison) -> str:
    unit = section.unit
    difference = test.difference
    whose = "both" if len(ranking.runs) == 2 else f"all {len(ranking.runs)} runs"
    text = (
        f"{signed(difference.mean, unit)} {unit.difference_name} on the {scope(section, ranking)} that {whose} scored"
    )
    if difference.has_interval:
        text += f", 95% interval {signed_interval(difference, unit)}"
    if math.isnan(test.adjusted_p):
        return f"{text}."
    p = p_value(test.adjusted_p)
    text += f", p {p.replace('<', '< ') if p.startswith('<') else f'= {p}'}"
    if not difference.has_interval:
        text += " by a sign test"
    if len(ranking.pairs) > 1:
        text += f" after Holm's correction for {len(ranking.pairs)} pairs"
    blunted = "The interval leaves out 0 only because it is not corrected."
    return sentences(f"{text}.", blunted if is_blunted(difference, test.adjusted_p) else "")


def _what_it_lacks(run: Run, main: Ranking) -> str:
    lacking = defaultdict(list)
    for key in main.samples:
        if key not in run.scored:
            status = run.outcomes[key].record.status if key in run.outcomes else None
            lacking[status].append(main.runs[0].scored[key].record)
    reasons = []
    for status, records in lacking.items():
        what = f"{len(records)} of the ranked samples"
        unrun = [KINDS[kind].title for kind in main.kinds if all(record.kind != kind for record in run.asked)]
        if status is None and unrun:
            what = listed(unrun)
        elif lengths := length_span(record.length for record in records):
            what += f", at {lengths}"
        verb = {"too_long": "did not fit", "error": "had errors in", None: "was not run on"}[status]
        reasons.append(f"it {verb} {what}")
    return "; ".join(reasons)
