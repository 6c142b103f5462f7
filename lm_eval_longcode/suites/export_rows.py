"""The rows of an export's LongCodeU and GraphCode tables. docs/formats.md describes the columns."""

from __future__ import annotations

from dataclasses import replace
from typing import TypedDict

from lm_eval_longcode.core.sample import Anchor, Entry, Sample
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.graphcode.rendering import read_hops
from lm_eval_longcode.suites.longcodeu.rendering import function_anchor
from lm_eval_longcode.suites.longcodeu.wording import cut_anchor_place
from lm_eval_longcode.suites.rows import HopsRow
from lm_eval_longcode.suites.rules import ExportTables


class _CommonColumns(TypedDict):
    repo: str
    language: str
    context_id: str
    prompt: str
    reference: str
    context_start: int
    context_end: int
    max_gen_toks: int
    neutral: list[str]


class LongCodeUColumns(_CommonColumns):
    id: str
    length: str | None
    prompt_tokens: int | None
    depth: float | None
    anchor: str
    gold: list[str]
    resolved_elsewhere: list[str]


class _Metadata(TypedDict):
    anchor: str
    anchor_qualname: str
    anchor_file: str
    anchor_source: str
    created_at: str | None
    file_content: str
    result_size: int


class GraphCodeColumns(_CommonColumns):
    """The published benchmark's record, and the common columns."""

    sample_id: str
    question_type: str | None
    hop_depth: int
    gold: HopsRow
    metadata: _Metadata


def _write_common(sample: Sample) -> _CommonColumns:
    entry, start = sample.entry, len(sample.preamble)
    return {
        "repo": entry.repo,
        "language": entry.language,
        "context_id": entry.context_id,
        "prompt": sample.prompt,
        "reference": sample.reference,
        "context_start": start,
        "context_end": start + len(sample.context),
        "max_gen_toks": entry.max_gen_toks,
        "neutral": list(sample.neutral),
    }


def _read_common(entry: Entry, row: _CommonColumns) -> Sample:
    prompt, start, end = row["prompt"], row["context_start"], row["context_end"]
    return Sample(
        entry,
        preamble=prompt[:start],
        context=prompt[start:end],
        question=prompt[end:],
        anchor=Anchor(),
        gold=(),
        neutral=tuple(row["neutral"]),
        reference=row["reference"],
    )


def write_longcodeu_row(sample: Sample) -> LongCodeUColumns:
    entry = sample.entry
    return {
        **_write_common(sample),
        "id": entry.id,
        "length": entry.length,
        "prompt_tokens": entry.prompt_tokens,
        "depth": entry.depth,
        "anchor": sample.anchor.text,
        "gold": list(sample.gold),
        "resolved_elsewhere": list(sample.resolved_elsewhere),
    }


def read_longcodeu_row(entry: Entry, row: LongCodeUColumns, tables: ExportTables) -> Sample:
    sample, kind = _read_common(entry, row), KINDS[entry.kind]
    if kind.answer == "lines":
        path, qualname, variable = row["anchor"].rsplit(": ", 2)
        anchor = function_anchor(row["anchor"], qualname, path, variable)
    elif kind.answer == "functions" and not kind.has_one_answer:
        anchor = function_anchor(row["anchor"], *cut_anchor_place(sample.question))
    else:
        anchor = Anchor(row["anchor"])
    return replace(sample, anchor=anchor, gold=tuple(row["gold"]), resolved_elsewhere=tuple(row["resolved_elsewhere"]))


def write_graphcode_row(sample: Sample) -> GraphCodeColumns:
    kind, anchor, (first, second) = KINDS[sample.entry.kind], sample.anchor, sample.hops
    return {
        **_write_common(sample),
        "sample_id": sample.entry.id,
        "question_type": kind.direction,
        "hop_depth": kind.hops,
        "gold": {
            "hop_1": list(first.names),
            "hop_1_files": list(first.files),
            "hop_2": list(second.names),
            "hop_2_files": list(second.files),
        },
        "metadata": {
            "anchor": anchor.name,
            "anchor_qualname": anchor.qualname,
            "anchor_file": anchor.path,
            "anchor_source": anchor.text,
            "created_at": sample.source_date,
            "file_content": sample.files[anchor.path],
            "result_size": len(sample.gold),
        },
    }


def read_graphcode_row(entry: Entry, row: GraphCodeColumns, tables: ExportTables) -> Sample:
    metadata, hops = row["metadata"], read_hops(row["gold"])
    return replace(
        _read_common(entry, row),
        anchor=Anchor(
            metadata["anchor_source"], metadata["anchor"], metadata["anchor_qualname"], metadata["anchor_file"]
        ),
        gold=tuple(name for hop in hops for name in hop.names),
        files=tables.tree(entry.context_id),
        hops=hops,
        source_date=metadata["created_at"],
    )
