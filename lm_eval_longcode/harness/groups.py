"""What the groups' YAML files take as `aggregate_metric_list`: `lm_eval_longcode.harness.groups.<suite>`."""

from __future__ import annotations

from typing import Any

from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.suites import suites
from lm_eval_longcode.suites.judging import suite_keys


def __getattr__(name: str) -> list[dict[str, Any]]:
    """Return every key that the suite's tasks can have. The harness passes over those that they lack."""
    for suite in suites():
        if suite.name == name:
            keys = suite_keys(suite, WINDOWS, LANGUAGES.names())
            return [{"metric": key, "weight_by_size": False} for key in keys]
    raise AttributeError(name)
