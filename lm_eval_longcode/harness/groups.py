"""What the groups' YAML files take as `aggregate_metric_list`: `lm_eval_longcode.harness.groups.<suite>`."""

from __future__ import annotations

from typing import Any

from lm_eval_longcode.suites import kinds_of, suites
from lm_eval_longcode.suites.judging import result_keys
from lm_eval_longcode.suites.tasks import Task


def __getattr__(name: str) -> list[dict[str, Any]]:
    """Return every key that the suite's tasks can have. The harness passes over those that they lack."""
    for suite in suites():
        if suite.name == name:
            keys = result_keys(Task(kinds_of(suite)[0]))
            return [{"metric": key, "weight_by_size": False} for key in keys]
    raise AttributeError(name)
