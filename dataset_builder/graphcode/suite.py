"""GraphCode, as the builder's registry holds it."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from dataset_builder.core.columns import NUMBER, PROMPT_COLUMNS, TEXT, TEXTS
from dataset_builder.graphcode.audit import check_sample
from dataset_builder.graphcode.build import build_graphcode
from dataset_builder.suite import BuilderSuite, ExportFormat, Row, SharedTable
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.datasets.export import FILES
from lm_eval_longcode.suites.export_rows import write_graphcode_row
from lm_eval_longcode.suites.graphcode import suite

_METADATA = ("anchor", "anchor_qualname", "anchor_file", "anchor_source", "created_at", "file_content")
_COLUMNS = {
    "sample_id": TEXT,
    "question_type": TEXT,
    "hop_depth": NUMBER,
    **PROMPT_COLUMNS,
    "gold": pa.struct(dict.fromkeys(("hop_1", "hop_1_files", "hop_2", "hop_2_files"), TEXTS)),
    "metadata": pa.struct(dict.fromkeys(_METADATA, TEXT) | {"result_size": NUMBER}),
}
_FILE_COLUMNS = dict.fromkeys(("repo", "path", "text", "context_id"), TEXT)
_CARD = (
    "The `graphcode` tasks follow the method of GraphCode-Bench. The data is not that benchmark's own, so its scores\n"
    "are not that benchmark's. `prompt` is the first user message, and the config `files` holds the trees that the\n"
    "tools show. Gold comes from static analysis."
)


def _file_rows(sample: Sample) -> Iterator[Row]:
    for path, text in sample.files.items():
        yield {"repo": sample.entry.repo, "path": path, "text": text, "context_id": sample.entry.context_id}


GRAPHCODE = BuilderSuite(
    suite=suite.GRAPHCODE,
    build=build_graphcode,
    needs="GraphCode needs functions that call each other.",
    check_sample=check_sample,
    export=ExportFormat(
        pa.schema(_COLUMNS),
        write_graphcode_row,
        SharedTable(FILES, pa.schema(_FILE_COLUMNS), _file_rows, rows_per_group=50),
    ),
    card=lambda info: _CARD,
    citations=(
        "Vittorio Rossi. GraphCode-Bench: Evaluating LLMs on Agentic Call-Graph Reasoning. 2026.\n"
        "  https://huggingface.co/datasets/VittorioRossi/GraphCode-Bench-500-v0",
    ),
    wanted=lambda settings: {None: settings.graph_samples},
)
