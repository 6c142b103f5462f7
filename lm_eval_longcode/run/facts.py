"""What the results record of a task, under `configs.<task>.metadata.longcode`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, TypedDict

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.options import PRICE_OPTIONS
from lm_eval_longcode.core.version import __version__
from lm_eval_longcode.data import Selection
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
