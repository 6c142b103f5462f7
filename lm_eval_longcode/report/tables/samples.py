"""`samples.csv`: one row for each run, seed and sample."""

from __future__ import annotations

from collections.abc import Sequence

from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.core.tables import as_csv
from lm_eval_longcode.report.failures import CAUSES
from lm_eval_longcode.report.outcomes import TOKEN_KEYS, Outcome, loss_key
from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.suites.tasks import task_name

_VALUES = [
    *("score", "recall", "precision", "exact_match", "names_f1"),
    *map(loss_key, CAUSES),
    *("turns", "tool_calls", "gold_files_opened", *TOKEN_KEYS, "evidence_recall", "bits_per_byte"),
]
_HEADER = [
    *("run", "task", "id", "repo", "language", "length", "depth", "status"),
    *_VALUES,
    *("length_tokens", "cut_off", "draws", "question_id", "context_id", "seed", "dataset_hash"),
]


def samples_csv(sections: Sequence[Section]) -> str:
    rows = []
    for section in sections:
        for run in section.runs:
            for replicate in run.replicates:
                for outcome in replicate.outcomes.values():
                    rows.append([run.label, *_cells(outcome), replicate.settings.seed, section.hash])
    return as_csv(_HEADER, rows)


def _cells(outcome: Outcome) -> list[str]:
    record = outcome.record
    return [
        task_name(record.kind, record.official),
        record.id,
        record.repo,
        record.language,
        record.length or "",
        _plain(record.depth),
        record.status,
        *(_plain(outcome.values.get(key)) for key in _VALUES),
        _plain(WINDOWS.get(record.length or "")),
        str(record.cut_off),
        str(len(outcome.draws)),
        record.question_id or "",
        record.context_id,
    ]


def _plain(value: float | None) -> str:
    return "" if value is None else f"{value:.6f}".rstrip("0").rstrip(".")
