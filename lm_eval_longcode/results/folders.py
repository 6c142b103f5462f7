"""Reads and writes run folders, in the layout of `lm_eval --output_path RUN --log_samples`."""

from __future__ import annotations

import datetime
import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from lm_eval_longcode.core.record import RECORD_VERSION, Record
from lm_eval_longcode.core.secrets import masked
from lm_eval_longcode.core.tables import markdown
from lm_eval_longcode.datasets.cache import atomic_file
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.aggregation import group_results, task_results
from lm_eval_longcode.results.run import RunFile, model_arguments
from lm_eval_longcode.results.sharing import PUBLISHED, published_path, read_shared
from lm_eval_longcode.suites.judging import result_values

_STAMP = re.compile(r"_(\d{4}-\d\d-\d\dT[\d.-]+)\.json$")
_WHAT_TO_GIVE = "Give the folder of a run made with --log_samples, or one whole results_*.json in it."
_NAMING_ARGUMENTS = ("peft", "delta", "pretrained", "model", "path", "engine")  # the first names a run in the harness


def read_runs(path: Path) -> list[RunFile]:
    """Read every run below a folder, oldest first; or those of a results file, or of a file of scores."""
    if str(path).startswith(PUBLISHED) and not path.exists():
        path = published_path(str(path))
    if path.is_file() and (shared := read_shared(path)):
        return shared
    if not path.exists():
        raise LongcodeError(f"There is no {path}. Give the --output_path of a run made with --log_samples.")
    files = [path] if path.is_file() else [file for file in path.rglob("*.json") if _STAMP.search(file.name)]
    runs = [run for file in files if (run := _read_run(file)).records]
    if not runs:
        raise LongcodeError(
            f"{path} holds no finished run of a long-code task. Give the --output_path of an lm_eval "
            "run made with --log_samples."
        )
    return sorted(runs, key=lambda run: run.stamp)


def _read_run(file: Path) -> RunFile:
    stamp = _STAMP.search(file.name)
    try:
        results = json.loads(file.read_bytes())
        ours = _our_tasks(results)
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise LongcodeError(
            f"{file} is half-written or is no results file. {_WHAT_TO_GIVE} For replies, use `longcode score`."
        ) from error
    if not ours:
        return RunFile(results, {})
    if stamp is None:
        raise LongcodeError(f"{file} has lost the time in its name, which leads to its samples. Restore the name.")
    records = {}
    for name in ours:
        samples = file.with_name(f"samples_{name}_{stamp[1]}.jsonl")
        if not samples.exists():
            raise LongcodeError(
                f"{file} has no samples: {samples.name} is missing. Run again with --log_samples (--use_cache makes "
                "that quick), or give the results files of the other runs instead of their folder."
            )
        try:
            expected = results["n-samples"][name]["effective"]
        except (KeyError, TypeError):
            raise LongcodeError(f"{file} was edited: it lacks the `n-samples` of {name}. Copy it again.") from None
        records[name] = _read_samples(samples, expected)
    return RunFile(results, records, stamp[1])


def _read_samples(path: Path, expected: int) -> list[Record]:
    records = []
    with path.open("rb") as lines:
        for line in filter(bytes.strip, lines):
            try:
                records.append(_as_record(json.loads(line)["doc"], str(path)))
            except (ValueError, KeyError, TypeError, RecursionError, msgspec.ValidationError):
                break
    repeated = [name for name, times in Counter(record.id for record in records).items() if times > 1]
    if repeated:
        raise LongcodeError(
            f"{path} holds the sample {repeated[0]} more than once, so it was edited or joined with another file. "
            "Copy it again, or rerun with the same --use_cache."
        )
    if len(records) != expected:
        raise LongcodeError(
            f"{path} is half-written or was edited: {len(records)} samples can be read, of {expected}. Copy it "
            "again, or rerun with the same --use_cache."
        )
    return records


def _as_record(doc: dict[str, Any], origin: str) -> Record:
    if doc["record_version"] > RECORD_VERSION:
        raise LongcodeError(f"{origin} was written by a newer lm-eval-longcode. Upgrade it.")
    return msgspec.convert(doc | {"record_version": RECORD_VERSION}, Record)


def _our_tasks(results: Mapping[str, Any]) -> list[str]:
    configs = results.get("configs", {})
    return [name for name, config in configs.items() if "longcode" in (config.get("metadata") or {})]


def save_run(results: Mapping[str, Any], out: str | os.PathLike[str], model_name: str | None = None) -> None:
    """Write what `lm_eval.simple_evaluate` returned as a run folder, which `report` and `rescore` read.

    The run is named `model_name`, or else as the `lm_eval` command would name it.
    """
    tasks = _our_tasks(results)
    if not tasks:
        raise LongcodeError("These results hold no long-code task. Give what `simple_evaluate` returned for one.")
    if "samples" not in results:
        raise LongcodeError("These results hold no samples. Call `simple_evaluate` with `log_samples=True`.")
    records = {name: [_as_record(row["doc"], "A sample") for row in results["samples"][name]] for name in tasks}
    config = results.get("config", {})
    arguments = model_arguments(config.get("model_args"))
    names = [model_name, *(arguments.get(key) for key in _NAMING_ARGUMENTS), config.get("model"), "model"]
    saved = {key: value for key, value in results.items() if key != "samples"}
    saved |= {"model_name": str(next(name for name in names if name)), "model_source": config.get("model")}
    write_run(Path(out), RunFile(saved, records))


def aggregate(run: RunFile) -> dict[str, dict[str, Any]]:
    """Return the harness's `results`, for the tasks and then for the groups that hold nothing else."""
    table: dict[str, dict[str, Any]] = {}
    for name, records in run.records.items():
        names = {"name": name, "alias": name, "sample_len": len(records)}
        table[name] = names | task_results(records, run.result_keys(name))
    for group, members in run.results.get("group_subtasks", {}).items():
        if members and all(member in run.records for member in members):
            rows = [table[member] for member in members]
            table[group] = {"name": group, "alias": group} | group_results(rows, run.result_keys(members[0]))
    return table


def write_run(out: Path, run: RunFile) -> dict[str, dict[str, Any]]:
    """Add a run to `out`, and return its results. The results file comes last, so half a run is never read."""
    folder = out / re.sub(r"[^\w.-]+|^\.+", "__", run.results.get("model_name") or "model")
    folder.mkdir(parents=True, exist_ok=True)
    stamp = datetime.datetime.now().strftime("%Y-%m-%dT%H-%M-%S.%f")
    for name, records in run.records.items():
        with (folder / f"samples_{name}_{stamp}.jsonl").open("w", encoding="utf-8") as lines:
            for number, record in enumerate(records):
                values = result_values(record, run.result_keys(name))
                logged = {"doc_id": number, "doc": asdict(record), "resps": [[record.reply]], "filter": "none"}
                print(json.dumps(logged | {"metrics": list(values)} | values), file=lines)
    table = aggregate(run)
    counts = run.results.get("n-samples", {})
    results = run.results | {
        "results": table,
        "groups": {name: row for name, row in table.items() if name not in run.records},
        "configs": {name: run.results["configs"][name] for name in run.records},
        "n-samples": {name: counts.get(name, {}) | {"effective": len(rows)} for name, rows in run.records.items()},
    }
    if "config" in results:
        results["config"] = masked(results["config"])
    with atomic_file(folder / f"results_{stamp}.json") as draft:
        draft.write_text(json.dumps(results, indent=2, default=str), encoding="utf-8")
    return table


def summary(table: Mapping[str, Mapping[str, Any]]) -> str:
    """Return the main results of each task and group, as a Markdown table."""

    def cells(row: Mapping[str, Any], keys: Sequence[str]) -> list[str]:
        return [f"{row[f'{key},none']:.4f}" if f"{key},none" in row else "" for key in keys]

    wanted = ("score", "recall", "precision", "f1", "gain", "coverage")
    keys = [key for key in wanted if any(f"{key},none" in row for row in table.values())]
    return markdown(["task", *keys], [[name, *cells(row, keys)] for name, row in table.items()])
