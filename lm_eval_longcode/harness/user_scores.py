"""A user's `metric_list`, `filter_list` and `process_results` on one of our tasks."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from lm_eval.api.metrics import mean
from lm_eval.api.registry import get_metric

from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS, Suite

_PLAIN = {"aggregation": "mean", "higher_is_better": True}


def split_metrics(config: Mapping[str, Any], suite: Suite, own: Sequence[str]) -> tuple[list[str], list[Any]]:
    """Return those of our result keys that `metric_list` asks for, and its other entries, which are the user's."""
    task, entries = config.get("task"), config.get("metric_list")
    if entries is None:
        return list(own), []
    if not isinstance(entries, list) or not all(isinstance(item, dict) and "metric" in item for item in entries):
        raise LongcodeError(f"Wrong `metric_list` in {task}. Give a list whose entries begin with `- metric: NAME`.")
    offered = dict.fromkeys([*own, *(("recall", "precision") if suite.has_replies else ())])
    asked, users = {"score", suite.main_key, "coverage"}, []
    for entry in entries:
        name = entry["metric"]
        if name in offered:
            if entry.keys() - {"metric", *_PLAIN} or entry.get("aggregation", "mean") != "mean":
                raise LongcodeError(
                    f"`{name}` is a metric of {task} itself, which takes no settings and is always a mean. "
                    "Give your own metric another name, with `metric: !function module.name`."
                )
            asked.add(name)
        elif callable(name) or config.get("process_results"):
            users.append(_PLAIN | entry)
        elif get_metric(name, entry.get("hf_evaluate") is True) is None:
            raise LongcodeError(
                f"{task} has the unknown metric `{name}`. Its own are {', '.join(offered)}. Name one of those or of "
                "the harness's, or write `metric: !function module.name`."
            )
        else:
            users.append(entry)
    if not suite.has_replies and (config.get("filter_list") or (users and not config.get("process_results"))):
        raise LongcodeError(
            f"{task} is scored by likelihood, so it has no reply for a filter or a metric. "
            "A `process_results` function can make a metric of `doc['probes']`."
        )
    return [key for key in offered if key in asked or key.startswith(f"{suite.main_key}_")], users


def edited(draws: Sequence[Record], filtered: Any) -> list[Record]:
    """Give the draws that have a reply what a filter made of those: a text for each, or one that stands for all."""
    count = sum(draw.status in SCORED for draw in draws)
    texts = [filtered] if isinstance(filtered, str) else filtered
    is_text = isinstance(texts, (list, tuple)) and all(isinstance(text, str) for text in texts)
    if count and not (is_text and len(texts) in (1, count)):
        raise LongcodeError(
            f"A filter gave {filtered!r:.60} for {draws[0].id}. It must give one text, or one for each draw."
        )
    each = iter(list(texts) * count if count else ())
    return [replace(draw, edited_reply=next(each)) if draw.status in SCORED else draw for draw in draws]


class UserScores:
    """Runs the user's metrics on judged draws. A number with a plain mean goes into the record, beside ours."""

    def __init__(self, measure: Callable[[Record], Any], aggregations: Mapping[str, Callable[..., Any]]) -> None:
        self._measure, self._aggregations = measure, aggregations
        self._items: dict[str, list[Any]] = defaultdict(list)  # for the user's own aggregations
        self.keys: dict[str, None] = {}  # of the numbers that went into records, in order

    def added_to(self, draw: Record) -> Record:
        if draw.status not in SCORED:
            return draw
        values, suite, scores = self._measure(draw), KINDS[draw.kind].suite, {}
        if not isinstance(values, Mapping) or "coverage" in values:
            raise LongcodeError(f"`process_results` gave {values!r:.60}. It must give a dict, without `coverage`.")
        for key, value in values.items():
            if self._aggregations.get(key, mean) is not mean:
                self._items[key].append(value)
            elif value is not None and not isinstance(value, (Real, np.bool_)):
                raise LongcodeError(f"The metric `{key}` gave {value!r:.60}, which has no mean. Give an `aggregation`.")
            elif value is not None and math.isfinite(value):
                scores["score" if key == suite.main_key else key] = float(value)
        if not suite.unit.lowest <= scores.get("score", 0) <= suite.unit.highest:
            raise LongcodeError(f"`score` goes from 0 to 1, and yours is {scores['score']}. Give yours another name.")
        self.keys |= dict.fromkeys(scores)
        return replace(draw, user_scores=scores, scores=draw.scores | scores)

    def aggregates(self, filter_name: str) -> dict[str, Any]:
        found = {f"{key},{filter_name}": self._aggregations[key](items) for key, items in self._items.items()}
        return {key: value for key, value in found.items() if not isinstance(value, float) or math.isfinite(value)}
