"""The rows of an export's CodeLadder tables. A prompt is its context's `text`, and then its `question`."""

from __future__ import annotations

import functools
from dataclasses import asdict
from typing import TypedDict

from lm_eval_longcode.core.sample import Anchor, Entry, Sample
from lm_eval_longcode.releases.rules import ExportTables


class LadderColumns(TypedDict):
    id: str
    question_id: str | None
    length: str | None
    context_id: str
    question: str
    reference: str
    gold: list[str]
    neutral: list[str]
    repo: str
    language: str
    depth: float | None
    prompt_tokens: int | None
    max_gen_toks: int
    anchor: dict[str, str]  # the fields of `Anchor`


def write_row(sample: Sample) -> LadderColumns:
    entry = sample.entry
    return {
        "id": entry.id,
        "question_id": entry.question_id,
        "length": entry.length,
        "context_id": entry.context_id,
        "question": sample.question,
        "reference": sample.reference,
        "gold": list(sample.gold),
        "neutral": list(sample.neutral),
        "repo": entry.repo,
        "language": entry.language,
        "depth": entry.depth,
        "prompt_tokens": entry.prompt_tokens,
        "max_gen_toks": entry.max_gen_toks,
        "anchor": asdict(sample.anchor),
    }


@functools.lru_cache(maxsize=2)
def _without_preamble(text: str, preamble: str) -> str:
    """The questions of a context share one copy of it."""
    return text.removeprefix(preamble)


def read_row(preamble: str, entry: Entry, row: LadderColumns, tables: ExportTables) -> Sample:
    return Sample(
        entry,
        preamble=preamble,
        context=_without_preamble(tables.context(entry.context_id), preamble),
        question=row["question"],
        anchor=Anchor(**row["anchor"]),
        gold=tuple(row["gold"]),
        neutral=tuple(row["neutral"]),
        reference=row["reference"],
    )
