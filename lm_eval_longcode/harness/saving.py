"""Makes sure that a run's results are saved, and hold no key. The harness only warns if it cannot save them."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lm_eval_longcode.core.secrets import masked
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness import compat

Samples = Mapping[str, list[Any]]


def output_folder(output_path: str) -> Path:
    path = Path(output_path)
    return path.parent if path.suffix == ".json" else path


def check_output_path(output_path: str | None) -> None:
    if not output_path:
        return
    folder = output_folder(output_path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise LongcodeError(
            f"The results cannot be written to {folder} ({error.strerror}). Give another --output_path."
        ) from None


def mask_secrets_in_results(results: dict[str, Any]) -> None:
    if not compat.has_our_tasks(results):
        return
    results["config"] = masked(results["config"])
    for config in results["configs"].values():
        config |= {key: masked(config[key]) for key in ("metadata", "generation_kwargs") if key in config}
    if command := compat.command_variables().get("cfg"):  # The command prints these above its table.
        command.model_args = masked(command.model_args)
        command.gen_kwargs = masked(command.gen_kwargs)


def save_elsewhere_if_lost(tracker: Any, results: dict[str, Any], samples: Samples) -> str | None:
    """If the harness could not save everything, save it in a temporary folder. Return what to tell the user."""
    if not tracker.output_path or _is_saved(tracker, samples):
        return None
    fault = f"The results could not be saved in {tracker.output_path}. Check its free space and permissions."
    tracker.output_path = tempfile.mkdtemp(prefix="longcode-")
    tracker.push_results_to_hub = tracker.push_samples_to_hub = False
    tracker.save_results_aggregated(results=results, samples=samples or None)
    for name, rows in samples.items():
        tracker.save_results_samples(task_name=name, samples=rows)
    if _is_saved(tracker, samples):
        return f"{fault} They are in {tracker.output_path} instead."
    return f"{fault} With --use_cache, a rerun costs nothing."


def _is_saved(tracker: Any, samples: Samples) -> bool:
    folder = output_folder(tracker.output_path)
    if folder == Path(tracker.output_path):
        folder /= str(tracker.general_config_tracker.model_name_sanitized)
    date = getattr(tracker, "date_id", None)
    try:
        (results_file,) = folder.glob(f"*_{date}.json")
        json.loads(results_file.read_bytes())
        lines = {name: (folder / f"samples_{name}_{date}.jsonl").read_bytes().count(b"\n") for name in samples}
    except (OSError, ValueError):
        return False
    return all(lines[name] == len(rows) for name, rows in samples.items())
