"""Reads a list of functions that is JSON: of strings, of objects, or grouped by hop, file or class."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from lm_eval_longcode.scoring.echoes import is_echo
from lm_eval_longcode.scoring.mentions import Mention
from lm_eval_longcode.scoring.name_items import (
    WORDS_FOR_NOTHING,
    file_heading,
    functions_of,
    read_items,
    under_headings,
)

_NAME_KEYS = ("name", "function", "function_name", "method", "method_name")
_CLASS_KEYS = ("class", "class_name")
_FILE_KEYS = ("path", "file", "file_path", "filename")


def json_list(text: str) -> list[Mention] | None:
    if not text.startswith(("[", "{")) or is_echo(text):
        return None
    try:
        return functions_of(_json_items(json.loads(text)))
    except (ValueError, RecursionError):
        return None


def _json_items(value: object, in_file: bool = False) -> list[Mention]:
    if isinstance(value, str):
        return [Mention("", (value,))] if value.isidentifier() else read_items(value.encode(errors="replace").decode())
    if isinstance(value, list):
        return under_headings([mention for item in value for mention in _json_items(item, in_file)])
    return _object_items(value, in_file) if isinstance(value, dict) else []


def _object_items(value: Mapping[str, object], in_file: bool) -> list[Mention]:
    """An object has fields for a name, its class and its file; or its keys are labels, files, classes or names."""

    def field(keys: Sequence[str]) -> list[Mention]:
        return next((_json_items(inner) for key, inner in value.items() if key.lower() in keys and inner), [])

    mentions = field(_NAME_KEYS)
    files = [mention for mention in field(_FILE_KEYS) if mention.path]
    if not mentions:
        maps_names_to_files = not files and all(isinstance(v, str) and file_heading(v) for v in value.values())
        for key, inner in value.items():
            if heading := file_heading(key):
                mentions += under_headings([*heading, *_json_items(inner, in_file=True)])
            elif maps_names_to_files:
                mentions += under_headings([*file_heading(str(inner)), *read_items(key)])
            elif isinstance(inner, list | dict):
                is_class = in_file and key[:1].isupper()
                mentions += _in_class(_json_items(inner, in_file), read_items(key) if is_class else [])
    classes = [mention for mention in field(_CLASS_KEYS) if str(mention).lower() not in WORDS_FOR_NOTHING]
    return under_headings([*(Mention(file.path, ()) for file in files), *_in_class(mentions, classes)])


def _in_class(mentions: list[Mention], classes: Sequence[Mention]) -> list[Mention]:
    """Put the names that have no class of their own into the class, if one is given."""
    if len(classes) != 1:
        return mentions
    return [
        replace(mention, parts=classes[0].parts + mention.parts) if len(mention.parts) == 1 else mention
        for mention in mentions
    ]
