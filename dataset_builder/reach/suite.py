"""CodeReach, as the builder's registry holds it."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from dataset_builder.core.columns import NUMBER, TEXT
from dataset_builder.reach.audit import check_dataset, check_sample, own_size, question_of
from dataset_builder.reach.build import build_reach
from dataset_builder.suite import BuilderSuite, ExportFormat, Row, SharedTable
from lm_eval_longcode.core.sample import DatasetInfo, Sample
from lm_eval_longcode.datasets.export import CONTEXTS
from lm_eval_longcode.suites.codereach import suite
from lm_eval_longcode.suites.codereach.rendering import twin_id, write_row

_PROBE = {"name": TEXT, "start": NUMBER, "end": NUMBER, "lead": TEXT, "definition": TEXT, "distance": NUMBER}
_COLUMNS = {
    **dict.fromkeys(("id", "question_id", "length", "context_id", "twin_id", "question"), TEXT),
    "probes": pa.list_(pa.struct(_PROBE)),
    **dict.fromkeys(("repo", "language"), TEXT),
    "depth": pa.float64(),
    **dict.fromkeys(("prompt_tokens", "max_gen_toks"), NUMBER),
}


def _context_rows(sample: Sample) -> Iterator[Row]:
    yield {"context_id": sample.entry.context_id, "text": sample.context}
    yield {"context_id": twin_id(sample.entry), "text": sample.twin}


def _card(info: DatasetInfo) -> str:
    return (
        "The `codereach` tasks are scored by likelihood, and have no reply. A model reads a `text` of the config\n"
        "`contexts` and then the row's `question`, in which each of `probes` has its target at `question[start:end]`.\n"
        "The gain is a target's bits after the text of `twin_id`, less its bits after that of `context_id`. A group's\n"
        "rows at all lengths share a `question_id`.\n"
        "**The code was altered**: files are cut to excerpts, comments and docstrings are removed, and the probed\n"
        "functions have new names. It is not its authors' code as they published it, and does not run."
    )


CODEREACH = BuilderSuite(
    suite=suite.CODEREACH,
    build=build_reach,
    needs="CodeReach needs 12 short functions with different parameters in one project, and other code around them.",
    check_sample=check_sample,
    question_of=question_of,
    own_size=own_size,
    check_dataset=check_dataset,
    export=ExportFormat(
        pa.schema(_COLUMNS),
        write_row,
        SharedTable(CONTEXTS, pa.schema({"context_id": TEXT, "text": TEXT}), _context_rows, rows_per_group=1),
        rows_per_group=50,
    ),
    card=_card,
    default_lengths=suite.CODEREACH.default_lengths,
    default_samples=120,
    is_default=False,
)
