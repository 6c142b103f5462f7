"""The account of one sample in a run, as it is logged under `doc`, and the result keys made from it."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from lm_eval_longcode import __version__
from lm_eval_longcode.data.sample import DatasetInfo, Entry, Sample
from lm_eval_longcode.options import Options
from lm_eval_longcode.tasks import GRAPHCODE_KINDS, WINDOWS, Task

RECORD_VERSION = 1
TASK_VERSION = 1.0
MAX_QUESTION = 12_000  # characters that are logged
STATUSES = ("ok", "unparsed", "too_long", "error")
SCORED = ("ok", "unparsed")
LENGTH_KEYS = {name: f"score_{name:0>4}" for name in WINDOWS}


@dataclass
class Record:
    id: str
    kind: str
    repo: str
    language: str
    context_id: str
    max_gen_toks: int
    length: str | None = None
    prompt_tokens: int | None = None
    depth: float | None = None
    official: bool = False
    question: str = ""  # what follows the context
    gold: list[str] = field(default_factory=list)
    neutral: list[str] = field(default_factory=list)
    hops: list[list[str]] = field(default_factory=list)  # GraphCode gold, hop by hop

    status: str = "ok"
    detail: str = ""  # why the status is too_long or error
    reply: str = ""  # an agent's last reply; empty if it did not answer
    finish_reason: str | None = None  # "length" if the budget cut the reply off
    cut_off: int = 0  # how many replies the budget cut off
    usage: dict[str, int] = field(default_factory=dict)
    turns: int | None = None
    transcript: list[dict[str, Any]] = field(default_factory=list)  # chat messages, agent tasks only
    files_opened: list[str] = field(default_factory=list)
    recovered_calls: int = 0

    parsed: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)  # empty until judged, and if not scored
    record_version: int = RECORD_VERSION

    @classmethod
    def of_error(cls, entry: Entry, official: bool, error: Exception) -> Record:
        return cls(**asdict(entry), official=official, status="error", detail=str(error))

    @classmethod
    def of_sample(cls, sample: Sample, official: bool = False) -> Record:
        hops = sample.details.get("gold", {})
        return cls(
            **asdict(sample.entry),
            official=official,
            question=sample.question.strip()[-MAX_QUESTION:],
            gold=list(sample.gold),
            neutral=list(sample.neutral),
            hops=[list(hops[key]) for key in ("hop_1", "hop_2") if hops.get(key)],
        )


def judge(record: Record) -> Record:
    """The record with its reply parsed and scored. One that has no reply stays as it is."""
    from lm_eval_longcode.scoring import grade

    if record.status not in SCORED:
        return record
    result = grade(record.kind, record.reply, record.gold, record.neutral, hops=record.hops)
    status = "ok" if result.readable else "unparsed"
    return replace(record, status=status, parsed=result.parsed, scores=result.scores)


def result_keys(task: Task) -> tuple[str, ...]:
    if task.kind not in GRAPHCODE_KINDS:
        return ("score", "recall", "precision", *LENGTH_KEYS.values(), "coverage", "unparsed")
    per_hop = ("f1_hop_1", "f1_hop_2") if task.official and task.kind.endswith("2hop") else ()
    by_language = ("f1_python", "f1_typescript")
    return ("f1", "exact_match", "pass@0.5", "turns", *by_language, *per_hop, "coverage", "unparsed")


def result_values(record: Record) -> dict[str, float | None]:
    """A judged record's part in every result key of its task; None where it has no part."""
    values: dict[str, float | None] = {"coverage": float(record.status in SCORED)}
    if record.status in SCORED:
        score = record.scores["score"]
        values |= record.scores
        values["unparsed"] = float(record.status == "unparsed")
        if record.kind in GRAPHCODE_KINDS:
            by_language = "f1_python" if record.language == "python" else "f1_typescript"
            values |= {"f1": score, by_language: score, "pass@0.5": float(score >= 0.5), "turns": record.turns}
        elif record.length in LENGTH_KEYS:
            values[LENGTH_KEYS[record.length]] = score
    return {key: values.get(key) for key in result_keys(Task(record.kind, record.official))}


def mean(values: Iterable[float | None]) -> float:
    """The mean of the values that exist; NaN, never 0, if there is none."""
    present = [value for value in values if value is not None]
    return statistics.fmean(present) if present else math.nan


def stderr(values: Iterable[float | None]) -> float | str:
    """A standard error that does not exist is "N/A", as the harness writes it."""
    present = [value for value in values if value is not None]
    return statistics.stdev(present) / math.sqrt(len(present)) if len(present) > 1 else "N/A"


def provenance(task: Task, info: DatasetInfo, options: Options) -> dict[str, Any]:
    """What the results record of a task, under `configs.<task>.metadata.longcode`."""
    return {
        "task": task.name,
        "plugin_version": __version__,
        "dataset_name": info.name,
        "dataset_hash": info.hash,
        "prompt_version": info.prompt_version,
        "options": asdict(options),
    }
