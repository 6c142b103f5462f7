"""What the results record of a task, under `configs.<task>.metadata.longcode`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, TypedDict, cast

from lm_eval_longcode.core.exchange import TruncationCheck
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.options import PRICE_OPTIONS
from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.core.version import __version__
from lm_eval_longcode.datasets import Selection
from lm_eval_longcode.results.migration import unrecorded_truncation_check, with_sent_decoding
from lm_eval_longcode.scoring.grades import SCORER_VERSION

TASK_VERSION = 1.0
# These change neither what a sample asks nor how it is answered, so runs that differ only in them are parts of one.
NEUTRAL_OPTIONS = (
    *("lengths", "repos", "languages", "subset", "prompt_cache", "prompt_cache_ttl", "sanity_checks"),
    *(*PRICE_OPTIONS, "long_above", "max_cost"),
)


class TaskSettings(TypedDict, total=False):
    """What a user's own YAML changed. A key stands only where it differs from the default."""

    description: str
    doc_to_text: str  # the template, or the function's source
    process_docs: str  # the function's source
    repeats: int


class Provenance(TaskSettings, total=False):
    """What is known before any model runs. The backend's facts are added to it."""

    task: str
    plugin_version: str
    dataset_name: str
    dataset_hash: str
    prompt_version: str
    options: dict[str, Any]
    # Older results lack these.
    scorer_version: int
    result_keys: list[str]
    rescored_by: str


def provenance(selection: Selection) -> Provenance:
    info = selection.dataset.info
    return {
        "task": selection.task.name,
        "plugin_version": __version__,
        "dataset_name": info.name,
        "dataset_hash": info.hash,
        "prompt_version": selection.prompt_version,
        "options": asdict(selection.options),
        "scorer_version": SCORER_VERSION,
        "result_keys": selection.result_keys(),
    }


def condition(facts: Mapping[str, Any]) -> str:
    """Name how a task's samples were asked, such as `paper layout, prompt 3fa9c1`. Empty for the release's own way."""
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
    changes = [facts.get("description"), facts.get("doc_to_text")]
    if any(changes):
        parts.append(f"prompt {text_hash(json.dumps(changes))[:6]}")
    if facts.get("repeats", 1) > 1:
        parts.append(f"{facts['repeats']} draws")
    return ", ".join(parts)


def subset(facts: Mapping[str, Any]) -> str:
    """Name how a task's samples were narrowed, apart from by length. Empty if they were not."""
    parts = [f"{key} {', '.join(names)}" for key in ("repos", "languages") if (names := facts["options"].get(key))]
    if facts["options"].get("subset") == "quick":
        parts.insert(0, "the quick subset")
    if facts.get("process_docs"):
        parts.append("process_docs")
    return "; ".join(parts)


class BackendFacts(TypedDict, total=False):
    chat_template_applied: bool
    temperature: float | None  # None if none was sent, so that the provider's default held
    max_gen_toks: int | None  # the user's budget, which replaced each sample's own
    window: int | None
    # Older results lack these.
    sampled: bool
    sampled_by_mistake: bool
    sent: dict[str, Any]  # the decoding settings that were really sent, less the budget
    seed: int | None  # that of the first draw; None if the backend was given none
    refused_fields: dict[str, str | None]  # what the server refused, and the name that was sent in its place
    enable_thinking: bool | None  # None leaves the template's default
    prompt_cache_marks: str | None  # the style of cache breakpoints that was used: a `prompt_cache.Style`
    usage: dict[str, int]  # the sum of the samples' usage
    replies: int  # one for each turn and draw
    cached_replies: int  # how many of those came from the --use_cache file
    served_models: list[str]
    trained_window: int | None  # the positions that the model's config gives it, before any scaling
    extended_window: int | None  # what its rope scaling, such as YaRN, extends that to
    cost: float  # of the replies that this run paid for; only with the option `price`


def backend_facts(results: Mapping[str, Any], task: str) -> BackendFacts:
    """Return a task's facts from a results file, with what older files lack or misstate put right."""
    stored = with_sent_decoding(results, task)
    return cast(BackendFacts, {key: stored[key] for key in BackendFacts.__annotations__ if key in stored})


def truncation_check(results: Mapping[str, Any], records: Sequence[Record]) -> TruncationCheck:
    """Return the weakest check against truncation that any scored sample of a run had."""
    draws = [draw for record in records for draw in (record, *record.other_draws)]
    checks = {draw.truncation_check or unrecorded_truncation_check(results) for draw in draws if draw.status in SCORED}
    if "none" in checks:
        return "none"
    return "usage" if "usage" in checks else "tokens"
