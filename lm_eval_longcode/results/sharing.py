"""A file of scores that can be published: runs without prompts, replies or gold. docs/sharing.md has the format."""

from __future__ import annotations

import json
import lzma
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.core.secrets import MASK, masked
from lm_eval_longcode.datasets.cache import atomic_file
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.diagnosis import symptoms_of
from lm_eval_longcode.results.run import RunFile, model_arguments
from lm_eval_longcode.suites.judging import judge
from lm_eval_longcode.suites.tasks import parse_task

FORMAT = "longcode-scores"
VERSION = 1
PUBLISHED = "published:"
MAX_BYTES = 200_000_000
_PUBLISHED_FOLDER = Path(__file__).parent.parent / "published"

# Only what is named here leaves a run, so a field that is added later is never published by mistake.
_RECORD_FIELDS = (
    *("kind", "repo", "language", "context_id", "max_gen_toks", "length", "prompt_tokens", "depth", "question_id"),
    *("official", "status", "finish_reason", "cut_off", "usage", "filtered", "truncation_check"),
    *("past_trained_window", "turns", "tool_calls", "recovered_calls", "window_full", "evidence_recall"),
    *("scores", "draw_scores", "scorer_version"),
)
_PROBE_TEXTS = {"name": "", "lead": "", "target": "", "definition": ""}
_RESULTS_FIELDS = ("model_name", "model_source", "lm_eval_version", "group_subtasks", "n-samples")
_CONFIG_FIELDS = ("model", "model_revision", "model_sha", "limit", "random_seed", "numpy_seed", "torch_seed")
_LOCATION_OPTIONS = ("dataset", "official_dataset", "repos_dir")
_NEEDED_FACTS = {"task": str, "dataset_name": str, "dataset_hash": str, "prompt_version": str, "options": dict}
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
    stored = [_StoredRun(run.stamp, _public_results(run), _public_samples(run)) for run in runs]
    data = msgspec.json.encode(_StoredScores("longcode-scores", VERSION, stored))
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as draft:
        draft.write_bytes(lzma.compress(data) if path.suffix == ".xz" else data)


def _public_results(run: RunFile) -> dict[str, Any]:
    config = run.results.get("config", {})
    arguments = masked(model_arguments(config.get("model_args")))
    results = _only(run.results, _RESULTS_FIELDS)
    results["config"] = _only(config, _CONFIG_FIELDS)
    results["config"]["model_args"] = {
        key: value for key, value in arguments.items() if MASK not in str(value) and "://" not in str(value)
    }
    system = run.results.get("system_instruction")
    results["system_instruction"] = text_hash(system) if system and not run.is_shared else system
    results["configs"] = {}
    for task in run.records:
        facts = run.facts(task)
        facts["options"] = {key: value for key, value in facts["options"].items() if key not in _LOCATION_OPTIONS}
        decoding = _only(run.results["configs"][task], ["generation_kwargs"])
        results["configs"][task] = masked(decoding | {"metadata": {"longcode": facts}})
    return results


def _only(mapping: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: mapping[key] for key in keys if key in mapping}


def _public_samples(run: RunFile) -> dict[str, dict[str, dict[str, Any]]]:
    # A --predict_only run has no scores yet.
    return {
        task: {record.id: _public_fields(record if record.scores else judge(record)) for record in records}
        for task, records in run.records.items()
    }


def _public_fields(record: Record) -> dict[str, Any]:
    """Return the fields that differ from their defaults. One that a record needs has none."""
    values = _only(vars(record), _RECORD_FIELDS)
    fields = {name: value for name, value in values.items() if value != vars(_EMPTY_RECORD)[name] or value == ""}
    symptoms = symptoms_of(record)
    if symptoms or record.cut_off:  # Without its text, a reply that was cut off would pass for reasoning alone.
        fields["symptoms"] = symptoms
    if record.probes:
        fields["probes"] = [{**probe, **_PROBE_TEXTS} for probe in record.probes]
    if record.other_draws:
        fields["other_draws"] = [{"id": draw.id} | _public_fields(draw) for draw in record.other_draws]
    return fields


def published_path(name: str) -> Path:
    """Return the file of `published:NAME`, one of the results that come with this package."""
    files = {f"{PUBLISHED}{file.name.removesuffix('.json.xz')}".lower(): file for file in _published_files()}
    if name.lower() not in files:
        names = [file.name.removesuffix(".json.xz") for file in _published_files()]
        raise LongcodeError(f"There is no {name}. After `{PUBLISHED}`, give one of: {', '.join(names)}.")
    return files[name.lower()]


def _published_files() -> list[Path]:
    return sorted(_PUBLISHED_FOLDER.glob("*.json.xz"))


def read_shared(path: Path) -> list[RunFile] | None:
    """Return the runs of a file of scores, or None if it is some other file."""
    try:
        with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise LongcodeError(f"{path} has over {MAX_BYTES:,} bytes, which is too many for a file of scores.")
        content = json.loads(data)
    except (ValueError, RecursionError, EOFError, lzma.LZMAError):
        return None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        return None
    try:
        if content["version"] > VERSION:
            raise LongcodeError(f"{path} was written by a newer lm-eval-longcode. Upgrade it.")
        return [_checked_run(run) for run in msgspec.convert(content, _StoredScores).runs]
    except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
        raise LongcodeError(
            f"{path} was edited or damaged ({error!r}). Get it again, or share its run again."
        ) from None


def _checked_run(stored: _StoredRun) -> RunFile:
    run = RunFile(stored.results, {}, stored.stamp, is_shared=True)
    for name, samples in stored.samples.items():
        facts = {key: msgspec.convert(run.facts(name)[key], form) for key, form in _NEEDED_FACTS.items()}
        kind = parse_task(facts["task"]).kind
        if len(samples) != stored.results["n-samples"][name]["effective"]:
            raise ValueError(f"{name} has lost or gained samples")
        run.records[name] = [msgspec.convert(fields | {"id": key}, Record) for key, fields in samples.items()]
        for record in run.records[name]:
            score = record.scores["score"] if record.scores else 0
            is_possible = math.isfinite(score) if kind.suite.is_likelihood else 0 <= score <= 1
            is_of_task = record.kind == kind.name and record.length in (None, *WINDOWS)
            if not (is_possible and is_of_task and bool(record.scores) == (record.status in SCORED)):
                raise ValueError(f"{record.id} cannot be a sample of {name}")
    return run
