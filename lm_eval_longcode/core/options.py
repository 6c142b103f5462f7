"""The options that users pass through `--metadata` or a task's `metadata:`."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from lm_eval_longcode.core.sample import parse_lengths, parse_tokens
from lm_eval_longcode.core.task_files import suite_defaults
from lm_eval_longcode.errors import LongcodeError

Layout = Literal["shared", "paper"]
PromptCache = Literal["auto", "on", "off"]

_CHOICES = {
    "chat_template": ("auto", "off"),
    "context": ("full", "none", "tools", "retrieved", "evidence"),
    "subset": ("full", "quick"),
    "search_code": ("off", "on"),
    "tool_protocol": ("text", "native"),
    "layout": get_args(Layout),
    "prompt_cache": get_args(PromptCache),
    "prompt_cache_ttl": ("5m", "1h"),
    "sanity_checks": ("stop", "warn"),
}
PRICE_OPTIONS = ("price", "cached_price", "cache_write_price", "output_price", "long_price", "long_output_price")
LADDER_TURNS = 40  # the default of `max_turns` under `context=tools`
_MIN_SIMILARITY = 0.8  # of a key that is taken for a misspelt option
# Arguments of the harness's models, which arrive among the options and resemble one.
_MODEL_ARGUMENTS = {"revision", "max_length", "max_tokens", "chat_template_args"}


@dataclass(frozen=True)
class Options:
    dataset: str | None = None  # None stands for the built-in release of the task's suite
    dataset_revision: str | None = None
    official_dataset: str | None = None
    lengths: tuple[str, ...] = ()  # none stands for the default ones of the task's suite
    repos: tuple[str, ...] | None = None  # None stands for all
    languages: tuple[str, ...] | None = None
    chat_template: str = "auto"
    context: str = "full"
    layout: Layout = "shared"
    prompt_cache: PromptCache = "auto"
    max_turns: int = suite_defaults("graphcode")["max_turns"]
    tool_protocol: str = "text"
    repos_dir: str | None = None
    prompt_cache_ttl: str = "5m"
    sanity_checks: str = "stop"
    subset: str = "full"
    retrieved_tokens: int = 8192
    retriever: str = "bm25"  # or `module:function`
    search_code: str = "off"  # whether GraphCode's agents get that tool too
    replicas: int | None = None  # the data-parallel size of a server that does not tell it
    # Prices are of a million tokens. A request whose prompt has more than `long_above` tokens pays the long ones.
    price: float | None = None
    cached_price: float | None = None
    cache_write_price: float | None = None
    output_price: float | None = None
    long_above: int | None = None
    long_price: float | None = None
    long_output_price: float | None = None
    max_cost: float | None = None

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> Options:
        """Pick our keys and check their values. Other keys are ignored: `--model_args` is mixed in."""
        given = {name: metadata[name] for name in option_names() if metadata.get(name) is not None}
        if str(given.get("context")).lower() == "tools":
            given.setdefault("max_turns", LADDER_TURNS)
        return cls(**{key: _checked(key, value) for key, value in given.items()})


def option_names() -> list[str]:
    return [field.name for field in fields(Options)]


def misspelt_options(keys: Iterable[object]) -> dict[str, str]:
    """Return the keys that are nearly one of our options, each with the option that it resembles."""
    return near_misses([key for key in keys if key not in _MODEL_ARGUMENTS], option_names())


def near_misses(keys: Iterable[object], names: Sequence[str]) -> dict[str, str]:
    """Return the keys that are nearly one of `names`, each with the name that it resembles."""
    misspelt = {}
    for key in map(str, keys):
        if key in names:
            continue
        closest = difflib.get_close_matches(key.lower().replace("-", "_"), names, n=1, cutoff=_MIN_SIMILARITY)
        if closest:
            misspelt[key] = closest[0]
    return misspelt


def _checked(key: str, value: Any) -> Any:
    if key == "lengths":
        return parse_lengths(value)
    if key in ("repos", "languages"):
        return _checked_names(key, value)
    if key in _CHOICES:
        return _checked_choice(key, value)
    if key in (*PRICE_OPTIONS, "max_cost"):
        if not re.fullmatch(r"\$?(\d+\.?\d*|\.\d+)(e-\d+)?", str(value).strip()):
            raise LongcodeError(f"Wrong {key} {value!r}. Give an amount such as 2.50.")
        return float(str(value).strip().lstrip("$"))
    if key in ("long_above", "retrieved_tokens"):
        return parse_tokens(value)
    if key in ("max_turns", "replicas"):
        if not str(value).isdecimal() or int(value) < 1:
            raise LongcodeError(f"Wrong {key} {value!r}. Give a whole number, 1 or more.")
        return int(value)
    if isinstance(value, bool) or not isinstance(value, (str, int, os.PathLike)) or value == "":
        raise LongcodeError(f"Wrong {key} {value!r}. Give a name or a path, as a string.")
    return str(value)


def _checked_choice(key: str, value: Any) -> str:
    word = str(value).lower()
    if isinstance(value, bool):  # YAML reads a bare `on` or `off` as one.
        word = "on" if value else "off"
    if word not in _CHOICES[key]:
        raise LongcodeError(f"Wrong {key} {value!r}. Choose from: {', '.join(_CHOICES[key])}.")
    return word


def _checked_names(key: str, value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, (list, tuple)) else [value]
    names = set()
    if all(isinstance(item, str) for item in items):
        names = {name.strip() for item in items for name in item.split(",")} - {""}
    if not names:
        raise LongcodeError(f"Wrong {key} {value!r}. Give one or more names, as a list or with commas between them.")
    if key == "languages":
        names = {name.lower() for name in names}
    return tuple(sorted(names))
