"""Reads and writes run folders, in the layout of `lm_eval --output_path RUN --log_samples`."""

import datetime
import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec

from lm_eval_longcode.core.record import RECORD_VERSION, Record
from lm_eval_longcode.core.secrets import masked
from lm_eval_longcode.datasets.cache import atomic_file
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results import settings
from lm_eval_longcode.results.estimates import leaves, table_row
from lm_eval_longcode.results.migration import upgraded
from lm_eval_longcode.results.settings import RunFile, RunSettings
from lm_eval_longcode.results.sharing import DAMAGE, PUBLISHED, published_path, read_shared
from lm_eval_longcode.suites.judging import judge, result_values
from lm_eval_longcode.suites.tasks import all_groups

Table = dict[str, dict[str, Any]]  # the harness's `results`: a row for each task and group
_STAMP = re.compile(r"_(\d{4}-\d\d-\d\dT[\d.-]+)\.json$")
_WHAT_TO_GIVE = "Give the folder of a run made with --log_samples, or one whole results_*.json in it."


def read_runs(path: Path) -> list[RunFile]:
    """Read every run below a folder, oldest first; or those of a results file, or of a file of scores.

    They come in today's form, and judged.
    """
    if _is_published(path):
        return [replace(run, path=path) for run in read_runs(published_path(str(path)))]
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


def read_together(paths: Sequence[Path]) -> list[tuple[Path, RunFile]]:
    """Read each run once, with the path that led to it.

    A published name may hold a suite on several datasets. It gives those of the other runs, or else the default one.
    """
    found: dict[object, tuple[Path, RunFile]] = {}
    for path in paths:
        for run in read_runs(path):
            key = (run.stamp, *((task, run.settings(task).identity) for task in sorted(run.records)))
            if key not in found or (found[key][1].is_shared and not run.is_shared):
                found[key] = (path, run)
    parts = [(path, run, name, run.settings(name)) for path, run in found.values() for name in run.records]
    own = {(part.task.group, part.dataset_hash) for path, _, _, part in parts if not _is_published(path)}

    def preference(part: RunSettings) -> int:
        is_default = part.dataset_name == part.task.kind.suite.default_dataset
        return 2 if (part.task.group, part.dataset_hash) in own else is_default

    for path, run, name, part in parts:
        rivals = [other for source, _, _, other in parts if (source, other.task.group) == (path, part.task.group)]
        if preference(part) < max(map(preference, rivals)):
            del run.records[name]
    return [(path, run) for path, run in found.values() if run.records]


def _is_published(path: Path) -> bool:
    return str(path).lower().startswith(PUBLISHED) and not path.exists()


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
    try:
        run = upgraded(RunFile(results, records, stamp[1], path=file))
        for name, rows in run.records.items():
            rows[:] = [record if record.scores else judge(record) for record in rows]  # as after --predict_only
            run.settings(name)  # It refuses what no release wrote.
    except (LongcodeError, *DAMAGE) as error:
        raise LongcodeError(f"{file} or its samples were edited or damaged ({error}). Copy them again.") from None
    return run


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
    return msgspec.convert(doc, Record)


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
    saved = {key: value for key, value in results.items() if key != "samples"}
    saved["model_name"] = model_name or settings.model_name(results)
    saved["model_source"] = results.get("config", {}).get("model")
    write_run(Path(out), upgraded(RunFile(saved, records)), results.get("results"))


def _aggregate(run: RunFile) -> Table:
    """Return the harness's `results`, for the tasks and then for our groups."""
    groups, table = run.results.get("group_subtasks", {}), {}
    for name in [*run.records, *(name for name in all_groups() if name in groups)]:
        tasks = list(leaves(groups, name))
        if run.records.keys() >= set(tasks):
            records = {task: run.records[task] for task in tasks}
            keys = run.facts(tasks[0])["result_keys"]
            row = {"name": name, "alias": name, "sample_len": sum(map(len, records.values()))}
            table[name] = row | table_row(records, keys)
            for key, cell in run.results.get("results", {}).get(name, {}).items():
                # What a user's own aggregation gave cannot be made again.
                if "," in key and key.partition(",")[0].removesuffix("_stderr") not in (*keys, "bypass"):
                    table[name][key] = cell
    return table


def write_run(out: Path, run: RunFile, table: Table | None = None) -> None:
    """Give a run its results, by default made anew, and add it to `out`. If a file cannot be written, none is left."""
    table = run.results["results"] = table or _aggregate(run)
    counts = run.results.get("n-samples", {})
    results = run.results | {
        "groups": {name: row for name, row in table.items() if run.results.get("group_subtasks", {}).get(name)},
        "config": masked(run.results.get("config", {})),
        "configs": {name: masked(run.results["configs"][name]) for name in run.records},
        "n-samples": {name: counts.get(name, {}) | {"effective": len(rows)} for name, rows in run.records.items()},
    }
    folder = out / re.sub(r"[^\w.-]+|^\.+", "__", settings.model_name(results))
    folder.mkdir(parents=True, exist_ok=True)
    stamp = datetime.datetime.now().strftime("%Y-%m-%dT%H-%M-%S.%f")
    with ExitStack() as drafts:  # The results file takes its place last, so half a run is never read.
        draft = drafts.enter_context(atomic_file(folder / f"results_{stamp}.json"))
        draft.write_text(json.dumps(results, indent=2, default=str), encoding="utf-8")
        for name, records in run.records.items():
            draft = drafts.enter_context(atomic_file(folder / f"samples_{name}_{stamp}.jsonl"))
            with draft.open("w", encoding="utf-8") as lines:
                for number, record in enumerate(records):
                    values = result_values(record, run.facts(name)["result_keys"])
                    logged = {"doc_id": number, "doc": asdict(record), "resps": [[record.reply]], "filter": "none"}
                    print(json.dumps(logged | {"metrics": list(values)} | values), file=lines)
