"""A finished run, as the commands hold it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.results.settings import RunSettings, read_settings


@dataclass
class RunFile:
    """One results file, with the records of those of its tasks that are ours."""

    results: dict[str, Any]  # It may hold keys and private text. What is published comes from `settings`.
    records: dict[str, list[Record]]  # by the name that the task ran under
    stamp: str = ""
    is_shared: bool = False  # It came from a file of scores, so its records hold no text.
    path: Path | None = None  # of the file that it was read from

    def facts(self, task: str) -> dict[str, Any]:
        """Return a task's own `metadata.longcode`, with the places of its data and the user's templates."""
        facts: dict[str, Any] = self.results["configs"][task]["metadata"]["longcode"]
        return facts

    def settings(self, task: str) -> RunSettings:
        return read_settings(self.results, self.records, task, self.stamp, self.is_shared)
