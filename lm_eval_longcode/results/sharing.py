"""A file of scores that can be published: runs without prompts, replies or gold. docs/results.md has the format."""

import json
import lzma
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import msgspec

from lm_eval_longcode.core.record import SCORED, Record, all_draws
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.datasets.cache import atomic_file
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.results.diagnosis import SYMPTOMS, symptoms_of
from lm_eval_longcode.results.migration import upgraded
from lm_eval_longcode.results.settings import RunFile, public_results
from lm_eval_longcode.suites import Kind

FORMAT = "longcode-scores"
VERSION = 2
PUBLISHED = "published:"
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, msgspec.ValidationError)
MAX_BYTES = 200_000_000
# Parsing takes memory by the value, so a small file may hold only as many as real scores would.
_MAX_PACKING = 200  # Real files pack to between a 6th and a 30th.
_ALWAYS_ALLOWED = 20_000_000  # bytes
_BYTES_A_VALUE = 10
_PUBLISHED_FOLDER = Path(__file__).parent.parent / "published"

# Only what is named here leaves a run, so a field that is added later is never published by mistake.
_RECORD_FIELDS = (
    *("kind", "repo", "language", "context_id", "max_gen_toks", "length", "prompt_tokens", "depth", "question_id"),
    *("official", "status", "finish_reason", "cut_off", "usage", "filtered", "truncation_check"),
    *("past_trained_window", "turns", "tool_calls", "recovered_calls", "window_full", "evidence_recall"),
    *("scores", "draw_scores", "scorer_version"),
)
_READ_FIELDS = {*_RECORD_FIELDS, "id", "symptoms", "probes"}
_PROBE_TEXTS = {"name": "", "lead": "", "target": "", "definition": ""}
_EMPTY_RECORD = Record("", "", "", "", "", -1)


class _StoredRun(msgspec.Struct):
    stamp: str
    results: dict[str, Any]
    samples: dict[str, dict[str, dict[str, Any]]]  # by task and id


class _StoredScores(msgspec.Struct):
    format: Literal["longcode-scores"]
    version: int
    runs: list[_StoredRun]


def write_shared(path: Path, runs: Sequence[RunFile]) -> None:
    stored = []
    for run in runs:
        samples = {task: {record.id: _public_fields(record) for record in rows} for task, rows in run.records.items()}
        stored.append(_StoredRun(run.stamp, public_results(run.results, run.records), samples))
    data = msgspec.json.encode(_StoredScores("longcode-scores", VERSION, stored))
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as draft:
        draft.write_bytes(lzma.compress(data) if path.suffix.lower() == ".xz" else data)


def _public_fields(record: Record) -> dict[str, Any]:
    """Return the fields that differ from their defaults. One that a record needs has none."""
    values = {name: getattr(record, name) for name in _RECORD_FIELDS}
    fields = {name: value for name, value in values.items() if value != getattr(_EMPTY_RECORD, name) or value == ""}
    if record.scores:  # JSON has no form for the NaN that a user's own metric may give.
        fields["scores"] = {key: value for key, value in record.scores.items() if math.isfinite(value)}
    if symptoms := symptoms_of(record):
        fields["symptoms"] = symptoms
    if record.probes:
        fields["probes"] = [{**probe, **_PROBE_TEXTS} for probe in record.probes]
    if record.other_draws:
        fields["other_draws"] = [{"id": draw.id} | _public_fields(draw) for draw in record.other_draws]
    return fields


def published_path(name: str) -> Path:
    """Return the file of `published:NAME`, one of the results that come with this package."""
    files = {file.name.removesuffix(".json.xz"): file for file in sorted(_PUBLISHED_FOLDER.glob("*.json.xz"))}
    for stem, file in files.items():
        if name.lower() == f"{PUBLISHED}{stem}".lower():
            return file
    raise LongcodeError(f"There is no {name}. After `{PUBLISHED}`, give one of: {', '.join(files)}.")


def read_shared(path: Path) -> list[RunFile] | None:
    """Return the runs of a file of scores, or None if it is some other file."""
    limit = min(MAX_BYTES, max(_ALWAYS_ALLOWED, _MAX_PACKING * path.stat().st_size))
    try:
        with (lzma.open if path.suffix.lower() == ".xz" else open)(path, "rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit or sum(map(data.count, b",[{")) > limit / _BYTES_A_VALUE:
            raise LongcodeError(
                f"{path} holds too much for a file of scores of its size: over {limit:,} bytes, or over "
                f"{limit // _BYTES_A_VALUE:,} values. Share fewer runs in one file."
            )
        content = json.loads(data, parse_int=partial(_number, int), parse_float=partial(_number, float))
    except (ValueError, RecursionError, EOFError, lzma.LZMAError):
        return None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        return None
    if isinstance(content.get("version"), int) and content["version"] > VERSION:
        raise LongcodeError(f"{path} was written by a newer lm-eval-longcode. Upgrade it.")
    try:
        return [_checked_run(run, path) for run in msgspec.convert(content, _StoredScores).runs]
    except (LongcodeError, *DAMAGE) as error:
        raise LongcodeError(
            f"{path} was edited or damaged ({error!r}). Get it again, or share its run again."
        ) from None


def _number(kind: type[float], text: str) -> float | str:
    """A number whose sums would overflow stays text, and so is refused."""
    return value if abs(value := kind(text)) < 2**63 else text


def _record(fields: dict[str, Any]) -> Record:
    record = msgspec.convert({name: value for name, value in fields.items() if name in _READ_FIELDS}, Record)
    record.symptoms, record.other_draws = record.symptoms or [], list(map(_record, fields.get("other_draws", ())))
    return record


def _checked_run(stored: _StoredRun, path: Path) -> RunFile:
    records = {task: [_record(row | {"id": key}) for key, row in rows.items()] for task, rows in stored.samples.items()}
    run = upgraded(RunFile(stored.results, records, stored.stamp, is_shared=True, path=path))
    run.results = public_results(run.results, run.records)  # An earlier release let more through.
    for task, rows in run.records.items():
        if len(rows) != run.results["n-samples"][task]["effective"]:
            raise ValueError(f"{task} has lost or gained samples")
        kind = run.settings(task).task.kind
        for draw in all_draws(rows):
            if not _is_possible(draw, kind):
                raise ValueError(f"{draw.id} cannot be a sample of {task}")
    return run


def _is_possible(record: Record, kind: Kind) -> bool:
    unit = kind.suite.unit
    scores = [record.scores["score"], *record.draw_scores] if record.scores else []
    return (
        record.kind == kind.name
        and record.language in LANGUAGES
        and record.length in (WINDOWS if kind.suite.has_lengths else [None])
        and 0 <= (record.depth or 0) <= 1
        and bool(record.scores) == (record.status in SCORED)
        and all(map(math.isfinite, record.scores.values()))
        and all(unit.lowest <= score <= unit.highest for score in scores)
        and set(record.symptoms or ()) <= set(SYMPTOMS)
    )
