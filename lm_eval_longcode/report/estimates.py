"""Every estimate of a section. The tables and figures pick from these, and `numbers.csv` lists them all."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, get_args

import pandas as pd

from lm_eval_longcode.core.record import STATUSES, all_draws
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.report import frame, lengths
from lm_eval_longcode.report.frame import AVERAGE, METRICS, POOLED, Estimates, Key, corrected, differences, estimate
from lm_eval_longcode.report.ranking import Ranking, rank_runs
from lm_eval_longcode.report.runs import Role, Run, Section
from lm_eval_longcode.results.diagnosis import symptoms_of
from lm_eval_longcode.results.estimates import DEPTHS, Extent, Point, reach, sorted_lengths
from lm_eval_longcode.results.statistics import Estimate
from lm_eval_longcode.suites import KINDS, kinds_of

_WAYS = ("full", "retrieved", "tools", "evidence", "none")
_EFFORT = ("prompt_tokens", "paid_tokens", "turns", "evidence_recall")
_MIDDLE = {DEPTHS[0]: -0.5, DEPTHS[len(DEPTHS) // 2]: 1.0, DEPTHS[-1]: -0.5}
_TESTS = ("paired", "slope", "slope_paired", "middle", "ways")  # these have p-values, corrected by Holm's method


class Analysis(NamedTuple):
    section: Section
    runs: list[Run]  # as a reader wants them: the ranked models, the other models, and then the rest
    rankings: list[Ranking]
    ways: list[list[Run]]  # for each model that was given the code in several ways, those runs
    numbers: dict[str, Estimates]  # by the name that `numbers.csv` has in its column `estimate`


def analyse(section: Section) -> Analysis:
    samples, columns = section.samples, section.columns
    metrics = [metric for metric in METRICS if metric not in frame.BY_FILES_OPENED and samples[metric].notna().any()]
    numbers: dict[str, Estimates] = defaultdict(dict)
    numbers["main"] = estimate(samples, columns, metrics)
    numbers["by_language"] = estimate(samples, columns, by="language_group")
    numbers["by_repo"] = estimate(samples, POOLED, by="repo")
    if section.suite.is_agent:
        hops = {f"{hop}hop": [kind.name for kind in kinds_of(section.suite) if kind.hops == hop] for hop in (1, 2)}
        numbers["by_hops"] = estimate(samples, hops)
    numbers["agents"] = estimate(section.logged.assign(is_error=False), columns, frame.BY_FILES_OPENED)
    copied = [kind for kind in section.kinds if KINDS[kind].answer == "functions"]
    numbers["names_f1"] = estimate(samples, {AVERAGE: copied} if copied else {}, ["score", "names_f1"])
    with_seeds = section.logged["run"].isin([run.label for run in section.runs if len(run.replicates) > 1])
    numbers["seeds"] = estimate(section.logged[with_seeds], columns, by="seed")

    rankings = rank_runs(section)
    for ranking in rankings:
        of_scores, of_slopes = ranking.tests()
        numbers["paired"] |= of_scores
        numbers["slope_paired"] |= of_slopes
        if ranking is rankings[0]:
            numbers["ranking"] = ranking.scores
        else:
            numbers["ranking_apart"] |= {key._replace(at=ranking.scope): mean for key, mean in ranking.scores.items()}
    if section.suite.has_lengths:
        _add_lengths(section, numbers, [metric for metric in ("score", "recall") if metric in metrics])
    for runs in section.trainings.values():
        numbers["checkpoints"] |= estimate(_on_shared(section, [run for run in runs if run.scored]), columns)
    models = _ways_of(section)
    for runs in models:
        _add_ways(section, numbers, runs)
    for run in section.runs:
        same_model = [other for other in section.runs if other.model_key == run.model_key]
        blind = [other.label for other in same_model if other.settings.context == "none"]
        if blind and run.settings.context == "full":
            numbers["memorisation"] |= estimate(differences(samples, run.label, blind), columns)
        numbers["counts"] |= _counts(run)
    ranked = rankings[0].runs if rankings else []
    others = sorted(section.runs, key=lambda run: -run.headline.score.mean if run.scored else math.inf)
    runs = sorted(dict.fromkeys([*ranked, *others]), key=lambda run: get_args(Role).index(run.role))
    return Analysis(section, runs, rankings, models, numbers)


def _on_shared(section: Section, runs: Sequence[Run]) -> pd.DataFrame:
    """Return the runs' rows for the samples that all of them scored."""
    samples = section.samples_of(*runs)
    return samples[samples["sample"].isin(frozenset(section.records).intersection(*(run.scored for run in runs)))]


def _add_lengths(section: Section, numbers: dict[str, Estimates], metrics: Sequence[str]) -> None:
    samples, columns = section.samples, section.columns
    with_depth = {task: [kind for kind in kinds if KINDS[kind].has_depth] for task, kinds in columns.items()}
    with_depth = {task: kinds for task, kinds in with_depth.items() if kinds}
    numbers["by_length"] = estimate(samples, columns, metrics, by="length")
    numbers["by_depth"] = estimate(samples, with_depth, by="depth_bin")
    numbers["by_distance"] = estimate(samples, columns, by="distance")
    if section.pairs_questions:
        changes = lengths.changes_since(samples, sorted_lengths(samples["length"].unique())[0])
        numbers["length_loss"] = estimate(changes.assign(score=-changes["score"]), columns, by="length")
    middles = estimate(samples, with_depth, by="depth_bin", contrast=_MIDDLE)
    for run in section.runs:
        own = section.samples_of(run)
        numbers["slope"] |= corrected(lengths.slopes(own, columns, by_question=section.pairs_questions))
        tested = {key: found for key, found in middles.items() if key.run == run.label and found.has_enough_samples}
        numbers["middle"] |= corrected(tested)
        if run.headline.kinds:
            numbers["effective_length"] |= estimate(own, {AVERAGE: run.headline.kinds}, by="length")
        for task, extent in _extents(run, own).items():
            ends = {"tokens": extent.length, "tokens_low": extent.shortest, "tokens_high": extent.longest}
            numbers["effective_length"] |= {
                Key(run.label, task, name): Estimate(WINDOWS[length]) for name, length in ends.items() if length
            }


def _extents(run: Run, own: pd.DataFrame) -> dict[str, Extent]:
    """Return a run's effective length; or its reach, as a whole and on each task."""
    extents = {AVERAGE: run.headline.effective_length}
    if run.role == "model" and own["distance"].ne("").any():
        scores = own.set_index("sample")["score"].dropna().to_dict()
        records = {frame.sample_key(record): record for record in run.logged if record.probes}
        points = [Point(record, scores[key]) for key, record in records.items()]
        extents |= {kind: reach(points, [kind]) for kind in run.headline.kinds}
    return extents


def _ways_of(section: Section) -> list[list[Run]]:
    """Return the runs of each model that ran in several ways, unless all it has is a run without the code."""
    models = defaultdict(list)
    for run in sorted(section.runs, key=lambda run: _WAYS.index(run.settings.context)):
        if run.scored and run not in section.trials:
            models[run.model_key].append(run)
    several = [runs for runs in models.values() if len(runs) > 1]
    return [runs for runs in several if any(run.settings.context not in ("full", "none") for run in runs)]


def _add_ways(section: Section, numbers: dict[str, Estimates], runs: Sequence[Run]) -> None:
    kinds = [kind for kind in section.kinds if all(kind in run.kinds for run in runs)]
    if not kinds:
        return
    whole = {AVERAGE: kinds}
    shared = _on_shared(section, runs)
    shared = shared[shared["kind"].isin(kinds)]
    tests: Estimates = {}
    for run in runs[1:]:
        tests |= estimate(differences(shared, run.label, [runs[0].label]), whole)
    numbers["ways"] |= estimate(shared, whole) | estimate(shared, POOLED, ["paid_tokens"]) | corrected(tests)

    # At each length, the ways that can be relied on there are compared on the samples that all of them scored.
    usable = {run: lengths.usable(section.samples_of(run), kinds) for run in runs}
    able = {length: [run for run in runs if length in usable[run]] for length in section.lengths}
    rows = pd.concat(_on_shared(section, some).query(f"length == {length!r}") for length, some in able.items())
    kept = lengths.comparable(rows.drop_duplicates("sample"), kinds, by_question=section.pairs_questions)
    rows = rows[rows["sample"].isin(kept["sample"])]
    numbers["ways_by_length"] |= estimate(rows, whole, by="length") | estimate(rows, POOLED, _EFFORT, by="length")


def _counts(run: Run) -> Estimates:
    """Count what became of a run's samples, and their tokens. Each seed and draw counts as a sample."""
    counts: dict[str, Counter[str]] = {kind: Counter(dict.fromkeys(STATUSES, 0)) for kind in (*run.kinds, "all")}
    for draw in all_draws(run.logged):
        incidents = {"cut_off": draw.cut_off, "filtered": draw.filtered, "window_full": draw.window_full}
        happened = [name for name, has_happened in incidents.items() if has_happened]
        tokens = {name: count for name, count in draw.usage.items() if name in METRICS}
        for task in (draw.kind, "all"):
            counts[task].update(dict.fromkeys(["samples", draw.status, *happened, *symptoms_of(draw)], 1) | tokens)
    for part in run.parts:
        counts["all"].update({name: part.facts[name] for name in ("replies", "cached_replies") if name in part.facts})
    return {Key(run.label, task, name): Estimate(count) for task in counts for name, count in counts[task].items()}


def number_rows(analysis: Analysis) -> Iterator[dict[str, Any]]:
    """Yield the rows of `numbers.csv`. Shares run from 0 to 1."""
    unit = analysis.section.suite.unit
    for name, estimates in analysis.numbers.items():
        for key, found in estimates.items():
            lowest, highest = (unit.lowest, unit.highest) if key.metric == "score" else (0, math.inf)
            highest = 1 if key.metric in frame.SHARES else highest
            if key.against or name in ("slope", "middle", "length_loss"):
                lowest, highest = lowest - highest, highest - lowest
            low, high = found.interval(lowest, highest)
            least, most = found.bounds if found.bounds and highest == 1 else (None, None)
            yield {
                "suite": analysis.section.name,
                "estimate": name,
                **key._asdict(),
                "value": found.mean,
                "low": low,
                "high": high,
                "n": found.n or None,
                "clusters": found.clusters or None,
                "p_holm": found.p if name in _TESTS and (key.against or name != "ways") else None,
                "errors": found.errors or None,
                "errors_low": least,
                "errors_high": most,
            }
