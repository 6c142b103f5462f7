"""CodeLadder, as the builder's registry holds it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields

import pyarrow as pa

from dataset_builder.core.columns import NUMBER, TEXT, TEXTS
from dataset_builder.core.settings import Settings
from dataset_builder.ladder.audit import check_names, check_sample, own_size, question_of
from dataset_builder.ladder.build import build_ladder, wanted_samples
from dataset_builder.ladder.kinds import LADDER_KINDS
from dataset_builder.suite import BuilderSuite, ExportFormat, Row, SharedTable
from lm_eval_longcode.core.sample import DEFAULT_LENGTHS, Anchor, DatasetInfo, Sample
from lm_eval_longcode.datasets.export import CONTEXTS
from lm_eval_longcode.suites.codeladder import suite
from lm_eval_longcode.suites.codeladder.rendering import write_row

_COLUMNS = {
    **dict.fromkeys(("id", "question_id", "length", "context_id", "question", "reference"), TEXT),
    **dict.fromkeys(("gold", "neutral"), TEXTS),
    **dict.fromkeys(("repo", "language"), TEXT),
    "depth": pa.float64(),
    **dict.fromkeys(("prompt_tokens", "max_gen_toks"), NUMBER),
    "anchor": pa.struct({field.name: TEXT for field in fields(Anchor)}),
}


def _context_rows(sample: Sample) -> Iterator[Row]:
    yield {"context_id": sample.entry.context_id, "text": sample.preamble + sample.context}


def _has_only_own_kinds(settings: Settings) -> bool:
    return all(LADDER_KINDS[kind].__module__.startswith("dataset_builder.") for kind in settings.kinds)


def _card(info: DatasetInfo) -> str:
    has_real_names = info.build.get("settings", {}).get("names") == "real"
    names = "" if has_real_names else ", and the names of its functions are replaced"
    return (
        "The `codeladder` tasks ask the same question at every length: its rows share a `question_id`. The config\n"
        "`contexts` holds each context once, and a prompt is its `text` followed by the row's `question`.\n"
        f"**The code was altered**: files are cut to excerpts, comments and docstrings are removed{names}.\n"
        "It is not its authors' code as they published it, and does not run. Gold comes from static analysis."
    )


CODELADDER = BuilderSuite(
    suite=suite.CODELADDER,
    build=build_ladder,
    needs="CodeLadder needs about 6,000 tokens of code, with documented functions or calls between files.",
    check_sample=check_sample,
    question_of=question_of,
    own_size=own_size,
    check_dataset=check_names,
    export=ExportFormat(
        pa.schema(_COLUMNS),
        write_row,
        SharedTable(CONTEXTS, pa.schema({"context_id": TEXT, "text": TEXT}), _context_rows, rows_per_group=1),
        rows_per_group=50,
    ),
    card=_card,
    default_lengths=DEFAULT_LENGTHS,
    default_samples=150,
    is_default=False,
    wanted=wanted_samples,
    is_cacheable=_has_only_own_kinds,
)
