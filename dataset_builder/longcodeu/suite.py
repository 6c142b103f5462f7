"""LongCodeU, as the builder's registry holds it."""

from __future__ import annotations

import pyarrow as pa

from dataset_builder.core.columns import NUMBER, PROMPT_COLUMNS, TEXT, TEXTS
from dataset_builder.core.markdown import escape
from dataset_builder.longcodeu.audit import check_sample
from dataset_builder.longcodeu.build import build_longcodeu
from dataset_builder.longcodeu.writer import BUDGETS
from dataset_builder.suite import BuilderSuite, ExportFormat
from lm_eval_longcode.core.sample import DatasetInfo
from lm_eval_longcode.suites.export_rows import write_longcodeu_row
from lm_eval_longcode.suites.longcodeu import suite

_COLUMNS = {
    "id": TEXT,
    "length": TEXT,
    **PROMPT_COLUMNS,
    "prompt_tokens": NUMBER,
    "depth": pa.float64(),
    "anchor": TEXT,
    "gold": TEXTS,
    "resolved_elsewhere": TEXTS,
}


def _card(info: DatasetInfo) -> str:
    settings = info.build.get("settings", {})
    embedders = escape(" and ".join(settings.get("embedders", ())))
    return (
        "The `longcodeu` tasks follow the method of LongCodeU. The data is not that benchmark's own, so its scores\n"
        "are not that benchmark's. `prompt` is the user message. A context is whole files of one project, without\n"
        f"docstrings; its length is counted with {escape(settings.get('tokenizer'))}.\n"
        f"SRE gold is model-labelled: it is what {embedders} rank as most similar.\n"
        "All other gold comes from static analysis."
    )


LONGCODEU = BuilderSuite(
    suite=suite.LONGCODEU,
    build=build_longcodeu,
    needs="LongCodeU needs 30 or more Python functions in files that import each other.",
    check_sample=check_sample,
    export=ExportFormat(pa.schema(_COLUMNS), write_longcodeu_row),
    card=_card,
    citations=(
        "LongCodeU: Benchmarking Long-Context Language Models on Long Code Understanding. ACL 2025, arXiv:2503.04359.",
    ),
    languages=("python",),
    default_lengths=tuple(BUDGETS),
    default_samples=100,
)
