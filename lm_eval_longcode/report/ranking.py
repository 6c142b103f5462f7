"""Which runs are ranked together, on which samples, and what can be said of who is ahead."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from lm_eval_longcode.report.frame import AVERAGE, Estimates, Key, corrected, differences, estimate, only
from lm_eval_longcode.report.lengths import slopes
from lm_eval_longcode.report.runs import Run, Section, in_usual_order
from lm_eval_longcode.results.diagnosis import counted, tasks_and_lengths
from lm_eval_longcode.results.estimates import sorted_lengths
from lm_eval_longcode.results.statistics import ALPHA, Estimate
from lm_eval_longcode.suites.kind import ScoreUnit

_MAX_ERRORS = 0.1  # of a ranking's samples at a length, in a run that joins it
Outcome = Literal["ahead", "behind", "unsure", "untested"]


def outcome_of(difference: Estimate) -> Outcome:
    if math.isnan(difference.p):
        return "untested"
    if difference.p >= ALPHA:
        return "unsure"
    return "ahead" if difference.mean > 0 else "behind"


def is_blunted(difference: Estimate) -> bool:
    """Whether the interval leaves out 0 although the corrected test finds nothing."""
    return abs(difference.mean) > difference.margin and difference.p >= ALPHA


def difference_interval(difference: Estimate, unit: ScoreUnit, sign: str = "") -> list[str]:
    widest = unit.highest - unit.lowest
    return [unit.write(end, sign) for end in difference.interval(-widest, widest)]


def p_value(p: float) -> str:
    shown = min(p, ALPHA - 0.001) if p < ALPHA else p  # Rounding must not carry it to the level.
    return "<0.001" if p < 0.001 else f"{shown:.3f}"


class Verdict(NamedTuple):
    run: Run
    rival: Run
    outcome: Outcome
    text: str


class Ranking:
    """Runs on one set of samples. Its sentence, its order, its bold and its paired tests all rest on those."""

    def __init__(self, section: Section, samples: frozenset[str], members: list[Run], newcomers: list[Run]) -> None:
        """`newcomers` are the members that no wider ranking holds, and whose pairs it therefore tests."""
        self.section, self.samples, self.newcomers = section, samples, newcomers
        self.pairs = [pair for pair in itertools.combinations(members, 2) if set(pair) & set(newcomers)]
        self.kinds = in_usual_order(section.records[key].kind for key in samples)
        self.lengths = sorted_lengths(section.records[key].length for key in samples)
        self.columns = {kind: [kind] for kind in self.kinds}  # The last is the one that ranks.
        if len(self.kinds) > 1:
            self.columns[AVERAGE] = self.kinds
        # The ceilings, baselines and floors that scored its samples get a score on them too.
        others = [run for run in section.runs if run.role != "model" and samples <= run.scored]
        self._frame = only(section.samples_of(*members, *others), samples)
        self.scores = estimate(self._frame, self.columns | {AVERAGE: self.kinds})
        self.score = {run: self.scores[Key(run.label)] for run in (*members, *others)}
        self.runs = sorted(members, key=lambda run: -self.score[run].mean)
        questions = self.score[members[0]].n
        self.scope = counted(len(samples), "sample")  # such as `750 samples (150 questions) of callers at 8k to 128k`
        self.scope += f" ({counted(questions, 'question')})" if questions != len(samples) else ""
        self.scope += tasks_and_lengths(section.suite, self.kinds, self.lengths)

    def place(self, run: Run) -> int:
        """Return the place that a run has among the models, or would have. Equal scores share one."""
        rivals = [other for other in self.runs if other.role == "model"] or self.runs
        return 1 + sum(self.score[other].mean > self.score[run].mean + 1e-12 for other in rivals)

    def tests(self) -> tuple[Estimates, Estimates]:
        """Return the pairs' differences in score, and in slope."""
        asked = {run: frozenset(run.asked) for run in self.runs}
        batches = defaultdict(list)
        for first, second in self.pairs:
            batches[first.label, asked[second]].append(second.label)
        of_scores: Estimates = {}
        of_slopes: Estimates = {}
        for (label, _), others in batches.items():
            frame = differences(self._frame, label, others)
            of_scores |= estimate(frame, self.columns)
            of_slopes |= slopes(frame, self.columns, by_question=self.section.pairs_questions)
        return corrected(of_scores), corrected(of_slopes)

    def verdict(self, run: Run, paired: Estimates) -> Verdict:
        """Set a run against the best of the others. A ceiling is that only if there is no other."""
        rival = min((other for other in self.runs if other is not run), key=lambda other: other.role == "ceiling")
        key = Key(run.label, list(self.columns)[-1], against=rival.label)
        found = paired.get(key) or paired[key._replace(run=rival.label, against=run.label)]
        if key not in paired:
            found = found._replace(mean=-found.mean)
        unit, outcome, is_tie = self.section.suite.unit, outcome_of(found), abs(found.mean) < 1e-12
        size = found._replace(mean=abs(found.mean))
        text = f"{run.label} {'ties with' if is_tie else 'leads' if found.mean > 0 else 'trails'} {rival.label}"
        text += "" if is_tie else f" by {unit.write(size.mean)} {unit.difference_name}"
        if outcome == "untested":
            return Verdict(run, rival, outcome, f"{text}, but the samples are too few for a test.")
        text += "" if is_tie else f", which is {'not ' if outcome == 'unsure' else ''}significant"
        test = f"95% interval {' to '.join(difference_interval(size, unit))}" if found.has_interval else "sign test"
        p = f"p = {p_value(found.p)}".replace("= <", "< ") + (" once corrected" if is_blunted(found) else "")
        return Verdict(run, rival, outcome, f"{text} ({test}, {p}).")


def compared_runs(section: Section) -> list[Run]:
    """Return the models that had to find their answers in the code; with fewer than two of them, the baselines too."""
    runs = [run for run in section.runs if run.settings.is_ranked and run.scored]
    models = [run for run in runs if run.role == "model"]
    return models if len(models) > 1 else runs


def rank_runs(section: Section) -> list[Ranking]:
    """Return the main ranking, and then narrower ones for the runs that stand apart from it.

    Each takes the samples that the widest pair of runs shares, of which one is not yet ranked, and all the runs that
    have those samples. So a run that lacks some of them changes nothing in it.
    """
    candidates = compared_runs(section)
    pairs = [pair for pair in itertools.combinations(candidates, 2) if not pair[0].scored.isdisjoint(pair[1].scored)]
    rankings = []
    waiting = set(candidates)
    for first, second in sorted(pairs, key=lambda pair: _breadth(section, *pair), reverse=True):
        if first in waiting or second in waiting:
            shared = first.scored & second.scored
            members = [run for run in candidates if _has_samples(section, run, shared)]
            samples = shared.intersection(*(run.scored for run in members))  # less any member's errors
            if not samples:
                samples, members = shared, [first, second]
            rankings.append(Ranking(section, samples, members, [run for run in members if run in waiting]))
            waiting -= set(members)
    return rankings


def _breadth(section: Section, first: Run, second: Run) -> tuple[bool, bool, int, int]:
    """Order pairs by the tasks and lengths that they share, and then by the samples.

    Two baselines are often run on everything, and a trial on a little of everything. Neither may set a model apart.
    """
    shared = [section.records[key] for key in first.scored & second.scored]
    has_trial = first in section.trials or second in section.trials
    cells = {(record.kind, record.length) for record in shared}
    return "model" in (first.role, second.role), not has_trial, len(cells), len(shared)


def _has_samples(section: Section, run: Run, samples: frozenset[str]) -> bool:
    """Return whether a run scored all the samples, but for a few errors."""
    missing = samples - run.scored
    if any(key not in run.asked or run.asked[key].status != "error" for key in missing):
        return False
    lengths = Counter(section.records[key].length for key in samples)
    errors = Counter(section.records[key].length for key in missing)
    return all(count <= _MAX_ERRORS * lengths[length] for length, count in errors.items())


def standing_apart(section: Section, rankings: Sequence[Ranking], paired: Estimates) -> dict[Run, str]:
    """For each run outside the main ranking, say why, and how it does on the samples that it has."""
    compared = compared_runs(section)
    unranked = [run for run in compared if len(compared) > 1 and not (rankings and run in rankings[0].runs)]
    texts = dict.fromkeys(unranked, "It is not ranked, since it shares no scored sample with another run.")
    for ranking in rankings[1:]:
        for run in ranking.newcomers:
            lacking = [section.records[key] for key in rankings[0].samples - run.scored]
            kinds = in_usual_order(record.kind for record in lacking)
            where = tasks_and_lengths(section.suite, kinds, sorted_lengths(record.length for record in lacking))
            why = f"It is not ranked, since it has no score for {counted(len(lacking), 'ranked sample')}{where}."
            texts[run] = f"{why} On {ranking.scope}, {ranking.verdict(run, paired).text}"
    return texts
