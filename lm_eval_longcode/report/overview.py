"""What the first screen says of a section: who is ahead, what the terms mean, and what to beware of."""

from collections import defaultdict
from typing import NamedTuple

from lm_eval_longcode.report.estimates import Analysis
from lm_eval_longcode.report.formats import MARKS, Score
from lm_eval_longcode.report.ranking import Verdict, standing_apart
from lm_eval_longcode.report.runs import Run
from lm_eval_longcode.report.tables import score_cell
from lm_eval_longcode.results.estimates import KEPT_SHARE, REACH_BASE, REACH_SHARE

GROUPS = {
    "ranked": "",
    "model": "Not ranked, and on their own samples",
    "ceiling": "Ceiling: it was handed the answer, or only the code that holds it",
    "baseline": "Baseline: a fixed rule, with no model",
    "floor": "Floor: it saw no code, or gave no reply",
}
TERMS = {
    "Score": "is 100 if a reply gives all that was asked and nothing else; code counts by how well it was copied.",
    "F1": "is 100 if a reply names all the right functions and no other.",
    "Gain": "is how many bits less a model is surprised by a probe, which is code that needs an earlier definition, "
    "than when the definitions' names are swapped. At 0 it makes no use of them.",
    "Effective length": f"is the longest context at which a model keeps {KEPT_SHARE:.0%} of its score at the shortest; "
    "it is measured if the model read all the code and clearly beat chance.",
    "Reach": f"is how far back a definition can lie while a model keeps {REACH_SHARE:.0%} of its {REACH_BASE} gain.",
    "Coverage": "is the share of a run's samples that fitted its window and ended without an error.",
    "±": "gives the 95% interval.",
}


class Standing(NamedTuple):
    run: Run
    place: int | None
    score: Score
    is_on_own_samples: bool  # and not on those of the ranking
    warnings: list[str]


class Overview(NamedTuple):
    verdict: Verdict | None
    scope: str  # the samples on which the first group's scores rest
    groups: dict[str, list[Standing]]  # by the keys of `GROUPS`
    extent: str  # the heading of the column of effective lengths; empty if no run has one
    terms: dict[str, str]
    warnings: list[str]  # those that are about several runs


def overview_of(analysis: Analysis) -> Overview:
    section, runs, paired = analysis.section, analysis.runs, analysis.numbers["paired"]
    ranking = analysis.rankings[0] if analysis.rankings else None
    about = defaultdict(list)
    for run, text in standing_apart(section, analysis.rankings, paired).items():
        about[text].append(run)
    for run in runs:
        for finding in run.headline.findings:
            about[finding.text].append(run)

    groups: dict[str, list[Standing]] = defaultdict(list)
    is_alone = sum(run.role == "model" for run in runs) == 1
    for run in runs:
        common = ranking.score.get(run) if ranking else None
        place = ranking.place(run) if ranking and common and run.role == "model" else None
        score = score_cell(section, common or run.headline.score)
        warnings = [text for text, some in about.items() if some == [run]]
        standing = Standing(run, place, score, bool(ranking and not common), warnings)
        groups["ranked" if place or (is_alone and run.role == "model") else run.role].append(standing)

    extent = section.suite.extent_title if any(run.headline.effective_length.length for run in runs) else ""
    cells = " ".join(standing.score.spread for group in groups.values() for standing in group)
    is_partial = any(run.headline.coverage < 1 for run in runs)
    used = [section.score_title, extent.capitalize(), is_partial and "Coverage"]
    terms = {term: text for term, text in (TERMS | MARKS).items() if term in used or term in cells}
    shared = [f"{section.names_of(some)}: {text}" for text, some in about.items() if len(some) > 1]
    # The best model is set against the next, and a lone one against the best baseline.
    verdict = ranking.verdict(min(ranking.runs, key=lambda run: run.role != "model"), paired) if ranking else None
    return Overview(verdict, ranking.scope if ranking else runs[0].headline.scope, groups, extent, terms, shared)
