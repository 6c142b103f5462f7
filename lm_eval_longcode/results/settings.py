"""How a run was made: what its results record, which of that may be published, and when two runs are one."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypedDict

import msgspec

from lm_eval_longcode.agent.episodes import LOOP_VERSION
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.options import PRICE_OPTIONS, Options, option_names
from lm_eval_longcode.core.record import SCORED, Record, all_draws
from lm_eval_longcode.core.secrets import MASK, masked
from lm_eval_longcode.core.version import __version__
from lm_eval_longcode.datasets import Selection
from lm_eval_longcode.scoring.grades import SCORER_VERSION
from lm_eval_longcode.suites.tasks import parse_task

TASK_VERSION = 1.0
UNNAMED = "unnamed"  # the model of imported replies that do not name theirs
_LOCATION_OPTIONS = ("dataset", "official_dataset", "repos_dir")  # They say where the data lay. Its hash says what.
# These change neither what a sample asks nor how it is answered, so runs that differ only in them are parts of one.
_NEUTRAL_OPTIONS = (
    *("lengths", "repos", "languages", "subset", "dataset_revision", "prompt_cache", "prompt_cache_ttl"),
    *("sanity_checks", "replicas", *PRICE_OPTIONS, "long_above", "max_cost"),
)
_NEUTRAL_ARGUMENTS = (
    *("num_concurrent", "max_retries", "timeout", "batch_size", "max_batch_size", "device", "gpu_memory_utilization"),
    *("data_parallel_size", "stream", "stream_options", "trust_remote_code"),
)
_NAMING_ARGUMENTS = ("peft", "delta", "pretrained", "model", "path", "engine")  # the first names a run in the harness
# The model's arguments and decoding settings that may be published, at any depth. All others leave only a hash.
_LISTED = {
    *(*_NAMING_ARGUMENTS, "revision", "tokenizer", "tokenizer_mode", "dtype", "quantization", "kv_cache_dtype"),
    *("load_in_4bit", "load_in_8bit", "max_length", "max_model_len", "tensor_parallel_size", "add_bos_token"),
    *("attn_implementation", "hf_overrides", "rope_scaling", "rope_parameters", "rope_type", "rope_theta", "factor"),
    *("original_max_position_embeddings", "max_position_embeddings", "enable_thinking", "think_end_token"),
    *("temperature", "do_sample", "seed", "top_p", "top_k", "min_p", "typical_p", "num_beams", "until", "stop"),
    *("stop_sequences", "repetition_penalty", "repeat_penalty", "presence_penalty", "frequency_penalty"),
    *("length_penalty", "min_tokens", "min_new_tokens", "skip_special_tokens", "reasoning_effort", "verbosity"),
    *("reasoning", "effort", "thinking", "type", "budget_tokens", "think", "chat_template_kwargs"),
    *("chat_template_args", "extra_body", "service_tier"),
}
_HARNESS_SEEDS = ("torch_seed", "numpy_seed", "random_seed")


class _Asked(TypedDict):
    task: str
    dataset_name: str
    dataset_hash: str
    prompt_version: str
    scorer_version: int
    options: dict[str, Any]


class BackendFacts(TypedDict, total=False):
    model_fingerprint: str | None  # a hash of what the backend knows of the model, without any seed
    chat_template_applied: bool
    temperature: float | None  # None if none was sent, so that the provider's default held
    max_gen_toks: int | None  # the user's budget, which replaced each sample's own
    window: int | None
    sampled: bool
    sent: dict[str, Any]  # the decoding settings that were really sent, less the budget
    seed: int | None  # that of the first draw; None if the backend was given none
    refused_fields: dict[str, str | None]  # what the server refused, and the name that was sent in its place
    enable_thinking: bool | None  # None leaves the template's default
    prompt_cache_marks: str | None  # the style of cache breakpoints that was used
    usage: dict[str, int]  # the sum of the samples' usage
    replies: int  # one for each turn and draw
    cached_replies: int  # how many of those came from the --use_cache file
    served_models: list[str]
    trained_window: int | None  # the positions that the model's config gives it, before any scaling
    extended_window: int | None  # what its rope scaling, such as YaRN, extends that to
    cost: float  # of the replies that this run paid for; only with the option `price`


class Facts(_Asked, BackendFacts, total=False):
    """All that may be published of a task's `metadata.longcode`."""

    plugin_version: str
    result_keys: list[str]
    loop_version: int | None  # None without tools
    questions: int | None  # all that the task has, whichever were chosen; None if counting would download them
    repeats: int
    rescored_by: str
    sampled_by_mistake: bool
    # Hashes, which stand for what is not published.
    changed_prompt: str
    changed_score: str
    process_docs: str
    unlisted: str  # further arguments of the model, or decoding settings


class _Config(TypedDict, total=False):
    """All that may be published of the harness's `config`, beside the model's arguments."""

    model: str
    model_sha: str | None
    limit: float | None
    random_seed: int | None
    numpy_seed: int | None
    torch_seed: int | None


class _Counts(TypedDict, total=False):
    original: int | None
    effective: int


def provenance(selection: Selection) -> Facts:
    """Return what is known before any model runs."""
    info, task = selection.dataset.info, selection.task
    lengths = {None, *task.kind.suite.default_lengths, *selection.options.lengths}
    entries = () if task.official else selection.dataset.entries(task.kind.name)
    return {
        "task": task.name,
        "plugin_version": __version__,
        "dataset_name": info.name,
        "dataset_hash": info.hash,
        "prompt_version": selection.prompt_version,
        "options": asdict(selection.options),
        "scorer_version": SCORER_VERSION,
        "loop_version": LOOP_VERSION if task.kind.suite.has_tools(selection.options.context) else None,
        "result_keys": selection.result_keys(),
        "questions": len({entry.question_id or entry.id for entry in entries if entry.length in lengths}) or None,
    }


def condition(facts: Mapping[str, Any]) -> str:
    """Name how a task's samples were asked and scored, such as `paper layout, prompt 3fa9c1`. Empty for our way."""
    options = facts["options"]
    parts = []
    context = options.get("context", "full")
    if context == "retrieved":
        parts.append(f"{options['retrieved_tokens']} tokens retrieved by {options['retriever']}")
    elif context != "full":
        parts.append({"none": "no context", "tools": "tools", "evidence": "evidence only"}[context])
    if options.get("search_code") == "on":
        parts.append("with search_code")
    if options.get("layout") == "paper":
        parts.append("paper layout")
    parts += [f"{key.removeprefix('changed_')} {value[:6]}" for key, value in changes(facts).items()]
    if facts.get("repeats", 1) > 1:
        parts.append(f"{facts['repeats']} draws")
    return ", ".join(parts)


def changes(facts: Mapping[str, Any]) -> dict[str, str]:
    """Return the hashes of a user's own prompt and score."""
    sources = {"changed_prompt": ("description", "doc_to_text"), "changed_score": ("filter_list", "process_results")}
    hashes = {}
    for name, keys in sources.items():
        if name in facts or any(map(facts.get, keys)):
            hashes[name] = facts.get(name) or text_hash(json.dumps(list(map(facts.get, keys))))
    return hashes


def subset(facts: Mapping[str, Any]) -> str:
    """Name how a task's samples were narrowed, apart from by length. Empty if they were not."""
    parts = [f"{key} {', '.join(names)}" for key in ("repos", "languages") if (names := facts["options"].get(key))]
    if facts["options"].get("subset") == "quick":
        parts.insert(0, "the quick subset")
    if facts.get("process_docs"):
        parts.append("process_docs")
    return "; ".join(parts)


def model_arguments(results: Mapping[str, Any]) -> dict[str, Any]:
    """Return `model_args` without their secrets. They are one string where `simple_evaluate` was given one."""
    logged = masked((results.get("config") or {}).get("model_args"))
    if isinstance(logged, str):
        pairs = (item.partition("=") for item in logged.split(",") if item.strip())
        return {key.strip(): value.strip() for key, _, value in pairs}
    return dict(logged or {})


def model_name(results: Mapping[str, Any]) -> str:
    """Return the name that the `lm_eval` command gives a run's folder, also where it wrote none."""
    names = [results.get("model_name"), *map(model_arguments(results).get, _NAMING_ARGUMENTS)]
    return str(masked(next(filter(None, names), (results.get("config") or {}).get("model") or UNNAMED)))


def public_results(results: Mapping[str, Any], tasks: Iterable[str]) -> dict[str, Any]:
    """Return all of a results file that may leave the user's machine. A second pass changes nothing."""
    arguments, other_arguments = _split(model_arguments(results))
    configs, counts = {}, {}
    for task in tasks:
        facts = dict(results["configs"][task]["metadata"]["longcode"])
        facts["sent"], other_settings = _split(masked(facts.get("sent") or {}))
        if other_arguments or other_settings:
            facts["unlisted"] = text_hash(json.dumps([other_arguments, other_settings], sort_keys=True, default=str))
        if facts.get("process_docs"):
            facts["process_docs"] = _hashed(facts["process_docs"])
        options = Options.from_metadata(
            {key: value for key, value in facts["options"].items() if value not in ([], ())}
        )
        facts["options"] = _without(asdict(options), *_LOCATION_OPTIONS)
        configs[task] = {"metadata": {"longcode": msgspec.convert(facts | changes(facts), Facts)}}
        counts[task] = msgspec.convert(results.get("n-samples", {}).get(task, {}), _Counts)
    system = results.get("system_instruction")
    return {
        "model_name": model_name(results),
        **{key: msgspec.convert(results.get(key), str | None) for key in ("model_source", "lm_eval_version")},
        "system_instruction": _hashed(system) if system else None,
        "config": {**msgspec.convert(results.get("config") or {}, _Config), "model_args": arguments},
        "configs": configs,
        "n-samples": counts,
    }


def _split(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Part masked settings into those that may be published, and the others that may bear on a reply."""
    settings = _without(settings, *_NEUTRAL_ARGUMENTS, *option_names())
    listed = {key: value for key, value in settings.items() if _is_listed({key: value})}
    return listed, {key: value for key, value in _without(settings, *listed).items() if value != MASK}


def _is_listed(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(key in _LISTED and _is_listed(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(_is_listed, value))
    if isinstance(value, str):
        return MASK not in value and "://" not in value and "{" not in value
    return value is None or isinstance(value, (int, float))


def _hashed(text: str) -> str:
    return text if re.fullmatch(r"[0-9a-f]{16}", text) else text_hash(text)


def _without(mapping: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}


@dataclass
class RunFile:
    """One results file, with the records of those of its tasks that are ours."""

    results: dict[str, Any]  # It may hold keys and private text. What is published comes from `settings`.
    records: dict[str, list[Record]]  # by the name that the task ran under
    stamp: str = ""
    is_shared: bool = False  # It came from a file of scores, so its records hold no text.
    path: Path | None = None  # of the file that it was read from

    def facts(self, task: str) -> dict[str, Any]:
        """Return a task's own `metadata.longcode`, with the places of its data and the user's templates."""
        facts: dict[str, Any] = self.results["configs"][task]["metadata"]["longcode"]
        return facts

    def settings(self, task: str) -> RunSettings:
        return RunSettings(self, task)


class RunSettings:
    """How one task of a run was made. All of it may be published."""

    def __init__(self, run: RunFile, task: str) -> None:
        public = public_results(run.results, [task])
        config, facts = public["config"], public["configs"][task]["metadata"]["longcode"]
        arguments, options = config["model_args"], facts["options"]
        self.task = parse_task(facts["task"])
        self.facts: Facts = facts
        self.options: Mapping[str, Any] = options
        self.dataset_name, self.dataset_hash = self.facts["dataset_name"], self.facts["dataset_hash"]
        self.prompt_version, self.loop_version = self.facts["prompt_version"], self.facts.get("loop_version")
        self.plugin_versions = [facts[key] for key in ("plugin_version", "rescored_by") if facts.get(key)]
        self.harness_version: str | None = public["lm_eval_version"]

        self.model: str = public["model_name"]
        self.backend: str = config.get("model") or public["model_source"] or UNNAMED
        self.revision = str(arguments.get("revision") or "")  # of the model's weights
        self.is_baseline: bool = public["model_source"] == "baseline"
        self.is_imported: bool = public["model_source"] == "imported"  # under settings that the run does not know
        self.is_shared = run.is_shared
        self.has_system_instruction = bool(public["system_instruction"])
        checks = {draw.truncation_check or "none" for draw in all_draws(run.records[task]) if draw.status in SCORED}
        self.truncation_check = next((check for check in ("none", "usage") if check in checks), "tokens")  # the weakest
        self.context: str = options["context"]  # the way in which it was given the code
        self.is_ranked = self.context not in ("none", "evidence")  # It had to find its answers in the code.
        self.condition, self.subset = condition(facts), subset(facts)

        self.given = len(run.records[task])  # samples
        before_limit: int | None = public["n-samples"][task].get("original")
        self.available = before_limit or (None if config.get("limit") else self.given)
        seeds = (facts.get("seed"), facts["sent"].get("seed"), arguments.get("seed"), *map(config.get, _HARNESS_SEEDS))
        self.all_seeds = seeds
        self.seed = next((str(seed) for seed in seeds if seed is not None), "")  # empty for a baseline

        # Taken over the whole file, since a task that scored no sample has no name from the server.
        served = {name for each in run.records for name in run.facts(each).get("served_models", ())}
        identity = [
            *(self.model, config.get("model"), config.get("model_sha"), _without(arguments, "seed")),
            *(sorted(served), run.stamp if self.model == UNNAMED else None, public["system_instruction"]),
            *(self.condition, _without(options, *_NEUTRAL_OPTIONS), _without(facts["sent"], "seed")),
            *map(facts.get, ("model_fingerprint", "unlisted", "max_gen_toks", "sampled", "enable_thinking")),
            *map(facts.get, ("dataset_hash", "prompt_version", "scorer_version", "loop_version")),
        ]
        # It is equal only for runs that differ at most in their seeds and their choice of tasks and samples.
        self.identity = text_hash(json.dumps(identity, sort_keys=True))
