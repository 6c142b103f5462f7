"""Estimates along the lengths of a frame of samples: curves, slopes and losses."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress

import pandas as pd

from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.report.frame import Columns, Estimates, estimate
from lm_eval_longcode.results.estimates import Cell, reliable_lengths
from lm_eval_longcode.results.statistics import slope_weights


def _counts(samples: pd.DataFrame) -> tuple[Counter[Cell], Counter[Cell]]:
    """Return how many samples of each task and length were asked, and how many scored."""
    cells = list(zip(samples["kind"].tolist(), samples["length"].tolist(), strict=True))
    return Counter(cells), Counter(compress(cells, samples["score"].notna().tolist()))


def usable(samples: pd.DataFrame, kinds: Sequence[str]) -> list[str]:
    """Return the lengths at which one run's samples give a mean of these tasks that can be relied on."""
    return reliable_lengths(*_counts(samples), kinds)


def comparable(samples: pd.DataFrame, kinds: Sequence[str], *, by_question: bool) -> pd.DataFrame:
    """Return one run's scored samples at its usable lengths; `by_question`, only of questions scored at all of them."""
    lengths = usable(samples, kinds)
    scored = samples[samples["score"].notna() & samples["kind"].isin(kinds)]
    while True:
        kept = scored[scored["length"].isin(lengths)]
        if by_question:
            kept = kept[kept.groupby("question_code")["score"].transform("size") == len(lengths)]
        if not lengths or usable(kept, kinds):
            return kept
        lengths.pop()


def changes_since(samples: pd.DataFrame, base: str) -> pd.DataFrame:
    """Return a frame whose `score` is each sample's less that of the same question at the length `base`."""
    question = ["run", "against", "question_code"]
    at_base = samples.loc[samples["length"] == base, [*question, "score"]].rename(columns={"score": "at_base"})
    later = samples[samples["length"] != base].merge(at_base, on=question)
    return later.assign(score=later["score"] - later["at_base"], is_error=False)


def slopes(samples: pd.DataFrame, columns: Columns, *, by_question: bool) -> Estimates:
    """Return the least-squares slope of the usable lengths' scores, per doubling of length.

    The frame is of one run, or of its differences from runs that had the same samples. With `by_question`, each
    score is first taken relative to the same question's at the shortest length, so that a question that is missing
    at some length does not pass its difficulty off as an effect of length.
    """
    asked, scored = _counts(samples[samples["against"] == samples["against"].iloc[0]])
    alike: dict[tuple[str, ...], dict[str, Sequence[str]]] = defaultdict(dict)
    for task, kinds in columns.items():
        alike[tuple(reliable_lengths(asked, scored, kinds))][task] = kinds
    found = {}
    for lengths, some_columns in alike.items():
        if len(lengths) < 2:
            continue
        weights = dict(zip(lengths, slope_weights([math.log2(WINDOWS[length]) for length in lengths]), strict=True))
        if by_question:
            del weights[lengths[0]]  # The change there is 0.
        frame = changes_since(samples, lengths[0]) if by_question else samples
        for key, slope in estimate(frame, some_columns, by="length", contrast=weights).items():
            found[key._replace(at=f"{lengths[0]} to {lengths[-1]}")] = slope
    return found
