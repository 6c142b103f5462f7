"""The frame of samples, and the one function that estimates over any grouping of it.

The frame has a row for each run and sample. A metric is a column, which is NaN where the sample has no such value.
"""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lm_eval_longcode.core.record import SCORED, Record, all_draws
from lm_eval_longcode.core.tables import one_line
from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.report.failures import CAUSES, attribute_loss, logged_grade, names_only_f1
from lm_eval_longcode.results.estimates import depth_of, distance_of
from lm_eval_longcode.results.statistics import Design, Estimate, holm_apart
from lm_eval_longcode.scoring.grades import Grade
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.judging import result_values

AVERAGE = "average"  # stands where a task's name does, for the plain mean of the tasks
Columns = Mapping[str, Sequence[str]]  # by a task's name or `AVERAGE`, the tasks whose means are averaged
POOLED: Columns = {"all": ()}  # the mean of the samples, whatever their tasks

LOSSES = [f"lost_{cause}" for cause in CAUSES]
TOKENS = ["prompt_tokens", "cached_tokens", "completion_tokens", "reasoning_tokens"]
BY_FILES_OPENED = ["score_all_opened", "score_some_missed"]  # An episode has one of them.
SHARES = ["recall", "precision", "exact_match", "pass@0.5", "names_f1", *LOSSES]
SHARES += ["gold_files_opened", "evidence_recall", *BY_FILES_OPENED]
METRICS = ["score", *SHARES, "bits_per_byte", "turns", "tool_calls", *TOKENS, "paid_tokens"]
_TEXTS = ("kind", "id", "repo", "language", "length", "status", "question_id", "context_id")
_CLUSTERS = ["repo_code", "context_code", "question_code"]


class Key(NamedTuple):
    """What an estimate is of."""

    run: str  # its label
    task: str = AVERAGE
    metric: str = "score"
    at: str = ""  # such as a length or a repository
    against: str = ""  # the run whose score was subtracted


Estimates = dict[Key, Estimate]


class Draw(NamedTuple):
    """One reply to a sample, or one episode. A sample has several with `repeats`."""

    record: Record
    grade: Grade | None  # None without a reply that was scored
    causes: list[str | None]  # for each of the grade's marks
    values: dict[str, float]  # empty if it was not scored; `score` is the logged one


def sample_key(record: Record) -> str:
    return f"{record.kind} {record.id!a}"


def draws_of(record: Record) -> list[Draw]:
    logged_scores = iter(record.draw_scores)
    return [_graded(draw, logged_scores) for draw in all_draws([record])]


def _graded(record: Record, logged_scores: Iterator[float]) -> Draw:
    if record.status not in SCORED:
        return Draw(record, None, [], {})
    score = next(logged_scores, record.scores["score"])
    values = {"score": score}
    grade = None
    causes: list[str | None] = []
    if not record.probes:
        grade = logged_grade(record, score) if record.gold else None  # A shared file holds neither gold nor reply.
        losses, causes = attribute_loss(record, grade, score)
        values |= {f"lost_{cause}": losses.get(cause, 0.0) for cause in CAUSES}
    if grade and KINDS[record.kind].answer == "functions":
        values["names_f1"] = names_only_f1(grade)
    counts = {"turns": record.turns, "tool_calls": record.tool_calls, "evidence_recall": record.evidence_recall}
    values |= {name: count for name, count in counts.items() if count is not None}
    if record.gold_files:
        opened = fmean(path in record.files_opened for path in record.gold_files)
        values |= {"gold_files_opened": opened, "score_all_opened" if opened == 1 else "score_some_missed": score}
    if record.usage:
        values |= {name: record.usage.get(name, 0) for name in TOKENS}
        values["paid_tokens"] = values["prompt_tokens"] - values["cached_tokens"] + values["completion_tokens"]
    return Draw(record, grade, causes, values)


def row_of(draws: Sequence[Draw]) -> dict[str, Any]:
    """Return what the frame says of one logged sample. Its metrics are the means of its draws."""
    record = draws[0].record
    values: dict[str, float | None] = dict(draws[0].values)
    if len(draws) > 1:
        names = {name for draw in draws for name in draw.values}
        values = {name: fmean(draw.values[name] for draw in draws if name in draw.values) for name in names}
    if values:
        logged = [name for name in (*record.scores, *KINDS[record.kind].suite.other_keys) if name in METRICS]
        values |= result_values(record, logged)
    return values | {
        **{name: one_line(getattr(record, name) or "") for name in _TEXTS},  # Arrow refuses a lone surrogate.
        "depth": record.depth,
        "cut_off": record.cut_off,
        "sample": sample_key(record),
        "draws": len(draws),
        # What else estimates are grouped by.
        "language_group": LANGUAGES[record.language].result_name,
        "depth_bin": depth_of(record) or "",
        "distance": distance_of(record) or "",
    }


def frame_of(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Return the frame of rows from `row_of`, to each of which its `run` and `seed` were added."""
    frame = pd.DataFrame(list(rows)).assign(against="")
    frame[[*METRICS, "depth"]] = frame.reindex(columns=[*METRICS, "depth"]).astype(float)
    # An agent's samples share a tree, so each stands for itself. A question asked at one length has the code -1.
    contexts = frame["context_id"].where(frame["length"] != "", frame["id"])
    questions = (frame["kind"] + " " + frame["question_id"]).where(frame["question_id"] != "")
    for name, values in zip(_CLUSTERS, (frame["repo"], contexts, questions), strict=True):
        frame[name] = pd.factorize(values)[0]
    frame["kind_code"] = frame["kind"].map({kind: code for code, kind in enumerate(KINDS.names())})
    frame["is_error"] = frame["status"] == "error"
    return frame


def mean_over_seeds(logged: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each run and sample, with the means of the seeds that scored it."""
    sample = ["run", "sample"]
    merged = logged.copy()
    merged[METRICS] = logged.groupby(sample)[METRICS].transform("mean")
    scored_first = logged["score"].isna().sort_values(kind="stable").index
    return merged.loc[scored_first].drop_duplicates(sample).sort_index()


def estimate(
    samples: pd.DataFrame,
    columns: Columns,
    metrics: Sequence[str] = ("score",),
    by: str | None = None,
    contrast: Mapping[str, float] | None = None,
) -> Estimates:
    """Return the mean of each run, column and metric, with its interval and test. A column that lacks a task has none.

    With `by`, there is one for each value in that column of the frame. With `contrast` too, there is one sum of
    those, with the weights that it gives the values. Samples that ended in an error bound a mean.
    """
    steps = contrast or {"": 1.0}
    groups = ["run", "against"]
    places = np.zeros(len(samples), dtype=np.int64)
    if by and contrast:
        places = pd.Index(list(contrast)).get_indexer(pd.Index(samples[by]))
    elif by:
        groups.append(by)
    tasks = samples["kind_code"].to_numpy(np.int64)
    clusters = samples[_CLUSTERS].to_numpy(np.int64).T
    values = samples[list(metrics)].to_numpy(float).T
    is_error = samples["is_error"].to_numpy() & (contrast is None)
    grouped: Mapping[Any, Any] = samples.groupby(groups, sort=False).indices
    found = {}
    for task, kinds in columns.items():
        codes = [KINDS.names().index(kind) for kind in kinds] or [0]
        cells = (tasks if kinds else 0) * len(steps) + places
        weights = {
            code * len(steps) + place: weight / len(codes)
            for code in codes
            for place, weight in enumerate(steps.values())
        }
        is_wanted = (places >= 0) & np.isin(cells, list(weights))
        structure = np.vstack([cells, clusters]).T.astype(np.int32, order="C")
        for (run, against, *at), in_group in grouped.items():
            rows = in_group[is_wanted[in_group]]
            failed = cells[rows[is_error[rows]]].tolist()
            for metric, column in zip(metrics, values, strict=True):
                scored = rows[~np.isnan(column[rows])]
                if len(scored) and at != [""]:
                    layout = structure.take(scored, axis=0).tobytes()
                    mean = _design(layout, *weights.items()).estimate(column[scored], failed)
                    if mean.n:
                        found[Key(run, task, metric, "".join(at), against)] = mean
    return found


@functools.lru_cache(maxsize=512)
def _design(structure: bytes, *weights: tuple[int, float]) -> Design:
    """Runs, metrics and pairs of runs mostly share their samples, and so the clusters of a jackknife."""
    cells, repos, contexts, questions = np.frombuffer(structure, np.int32).reshape(-1, 4).T.astype(np.int64)
    return Design(cells, repos, contexts, questions, dict(weights))


def only(samples: pd.DataFrame, keys: Collection[str]) -> pd.DataFrame:
    """Return the frame as if no sample but these had been scored, and none had ended in an error."""
    return samples.assign(score=samples["score"].where(samples["sample"].isin(keys)), is_error=False)


def differences(samples: pd.DataFrame, run: str, others: Sequence[str]) -> pd.DataFrame:
    """Return a frame whose `score` is that of `run` less that of each of the others, on the samples that both had."""
    theirs = samples.loc[samples["run"].isin(others), ["sample", "run", "score"]]
    own = samples.loc[samples["run"] == run, ["sample", "run", "score", "kind", "kind_code", "length", *_CLUSTERS]]
    pairs = theirs.set_axis(["sample", "against", "other"], axis=1).merge(own, on="sample")
    return pairs.assign(score=pairs["score"] - pairs["other"], is_error=False)


def corrected(tests: Estimates) -> Estimates:
    """Return tests with Holm's p-values. Those of averages are one family, and those of single tasks another."""
    adjusted = holm_apart([(key.task == AVERAGE, found.p) for key, found in tests.items()])
    return {key: found._replace(p=p) for (key, found), p in zip(tests.items(), adjusted, strict=True)}
