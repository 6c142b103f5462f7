"""The rows of an export's CodeReach tables. A model reads the `text` of a context or its twin, and then `question`."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, TypedDict

from lm_eval_longcode.core.sample import Entry, Probe, Sample
from lm_eval_longcode.releases.reach1.rendering import probed_sample
from lm_eval_longcode.releases.rules import ExportTables


class ReachColumns(TypedDict):
    id: str
    question_id: str | None
    length: str | None
    context_id: str
    twin_id: str  # the `context_id` under which the twin stands
    question: str
    probes: list[dict[str, Any]]  # the fields of `Probe`
    repo: str
    language: str
    depth: float | None
    prompt_tokens: int | None
    max_gen_toks: int


def twin_id(entry: Entry) -> str:
    return f"{entry.context_id}/twin"


def write_row(sample: Sample) -> ReachColumns:
    entry = sample.entry
    return {
        "id": entry.id,
        "question_id": entry.question_id,
        "length": entry.length,
        "context_id": entry.context_id,
        "twin_id": twin_id(entry),
        "question": sample.question,
        "probes": [asdict(probe) for probe in sample.probes],
        "repo": entry.repo,
        "language": entry.language,
        "depth": entry.depth,
        "prompt_tokens": entry.prompt_tokens,
        "max_gen_toks": entry.max_gen_toks,
    }


def read_row(entry: Entry, row: ReachColumns, tables: ExportTables) -> Sample:
    context, twin = tables.context(entry.context_id), tables.context(row["twin_id"])
    return probed_sample(entry, context, twin, row["question"], [Probe(**probe) for probe in row["probes"]])
