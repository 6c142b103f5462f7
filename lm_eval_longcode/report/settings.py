"""How one task of a run was made, read from its results file."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from lm_eval_longcode.core.exchange import TruncationCheck
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.results.folders import RunFile, model_arguments
from lm_eval_longcode.results.settings import (
    NEUTRAL_OPTIONS,
    BackendFacts,
    backend_facts,
    condition,
    subset,
    truncation_check,
)
from lm_eval_longcode.suites.tasks import Task, parse_task

# These say where the data lay. What the data was, its hash says.
_LOCATION_OPTIONS = ("dataset", "dataset_revision", "official_dataset", "repos_dir")
_HARNESS_SEEDS = ("torch_seed", "numpy_seed", "random_seed")


@dataclass(frozen=True)
class RunSettings:
    task: Task
    facts: Mapping[str, Any]  # as the results record them
    options: Mapping[str, Any]  # with the defaults of those that older results lack
    dataset_name: str
    dataset_hash: str
    prompt_version: str
    plugin_versions: tuple[str, ...]  # the one that ran it, and any that scored it again
    harness_version: str | None

    model: str
    backend: str
    revision: str  # of the model's weights; empty if none was given
    is_baseline: bool
    is_imported: bool  # its replies were made elsewhere, under settings that the run does not know
    sent: BackendFacts
    has_system_instruction: bool
    truncation_check: TruncationCheck
    context: str  # the way in which it was given the code
    condition: str  # how the prompt differs from the release's; empty if it does not

    subset: str  # how else the samples were narrowed, apart from by --limit
    limit: float | None
    given: int  # samples
    available: int | None  # samples before --limit; None if the results do not say

    seed: str  # the one that the backend was given, or else the harness's; empty for a baseline
    all_seeds: tuple[object, ...]  # the harness has several
    identity: str  # equal for runs that differ at most in their seed and their choice of samples

    @property
    def has_context(self) -> bool:
        return self.context != "none"

    @property
    def is_ranked(self) -> bool:
        """Whether it had to find its answers in the code. With `evidence`, it was handed the places."""
        return self.context not in ("none", "evidence")


def read_settings(file: RunFile, task: str) -> RunSettings:
    results = file.results
    facts = file.facts(task)
    config = results.get("config", {})
    options = asdict(Options()) | facts["options"]  # Older results lack the newer options.
    arguments = model_arguments(config.get("model_args"))
    decoding = results["configs"][task].get("generation_kwargs") or {}
    sent = backend_facts(results, task)
    model = str(results.get("model_name") or config.get("model"))
    identity = {
        "model": [model, config.get("model"), _without(arguments, "seed")],
        "options": _without(options, *NEUTRAL_OPTIONS, *_LOCATION_OPTIONS),
        "decoding": [_without(decoding, "seed"), sent.get("sampled")],
        "prompt": [condition(facts), facts["prompt_version"], results.get("system_instruction")],
    }
    seeds = (sent.get("seed"), decoding.get("seed"), arguments.get("seed"), *map(config.get, _HARNESS_SEEDS))
    available = results["n-samples"][task].get("original")
    if available is None and not config.get("limit"):
        available = len(file.records[task])
    return RunSettings(
        task=parse_task(facts["task"]),
        facts=facts,
        options=options,
        dataset_name=facts["dataset_name"],
        dataset_hash=facts["dataset_hash"],
        prompt_version=facts["prompt_version"],
        plugin_versions=tuple(facts[key] for key in ("plugin_version", "rescored_by") if facts.get(key)),
        harness_version=results.get("lm_eval_version"),
        model=model,
        backend=str(config.get("model")),
        is_baseline=results.get("model_source") == "baseline",
        is_imported=results.get("model_source") == "imported",
        revision=str(arguments.get("revision") or ""),
        sent=sent,
        has_system_instruction=bool(results.get("system_instruction")),
        truncation_check=truncation_check(results, file.records[task]),
        context=options["context"],
        condition=condition(facts),
        subset=subset(facts),
        limit=config.get("limit"),
        given=len(file.records[task]),
        available=available,
        seed=next((str(seed) for seed in seeds if seed is not None), ""),
        all_seeds=seeds,
        identity=json.dumps(identity, sort_keys=True, default=str),
    )


def _without(mapping: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}
