"""A finished run, as the commands hold it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.suites.judging import result_keys
from lm_eval_longcode.suites.tasks import parse_task


@dataclass
class RunFile:
    """One results file, with the records of those of its tasks that are ours."""

    results: dict[str, Any]
    records: dict[str, list[Record]]  # by the name that the task ran under
    stamp: str = ""
    is_shared: bool = False  # It came from a file of scores, so its records hold no text.

    def facts(self, task: str) -> dict[str, Any]:
        return dict(self.results["configs"][task]["metadata"]["longcode"])

    def result_keys(self, task: str) -> list[str]:
        facts = self.facts(task)
        return list(facts.get("result_keys") or result_keys(parse_task(facts["task"])))


def model_arguments(logged: Mapping[str, Any] | str | None) -> dict[str, Any]:
    """Return a results file's `model_args`, which are one string where `simple_evaluate` was given one."""
    if isinstance(logged, str):
        pairs = (item.partition("=") for item in logged.split(",") if item.strip())
        return {key.strip(): value.strip() for key, _, value in pairs}
    return dict(logged or {})
