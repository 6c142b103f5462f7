"""Reads a rendered context back, for the audit. It asks no language server."""

from __future__ import annotations

import functools
from collections import defaultdict
from typing import NamedTuple

from dataset_builder.analysis.outline import Function
from dataset_builder.languages import builder_language_of
from lm_eval_longcode.core.layout import split_files


class Defined(NamedTuple):
    function: Function
    called: frozenset[str]  # the names that its own code calls
    source: str


@functools.lru_cache(maxsize=1)
def files_in(context: str) -> dict[str, str]:
    return dict(split_files(context))


def definition_in(context: str, qualified_name: str) -> Defined | None:
    """Return the function of this name, if the context defines it exactly once."""
    path, _, qualname = qualified_name.rpartition("::")
    found = _definitions(path, files_in(context).get(path, "")).get(qualname, [])
    return found[0] if len(found) == 1 else None


@functools.lru_cache(maxsize=256)
def _definitions(path: str, text: str) -> dict[str, list[Defined]]:
    language = builder_language_of(path)
    if language is None:
        return {}
    data = text.encode()
    outline = language.outline(path, data)
    called = defaultdict(set)
    for site in outline.sites:
        if site.is_call:
            called[site.holder].add(site.name)
    found = defaultdict(list)
    for function in outline.functions:
        if not function.overload:
            source = data[function.start : function.end].decode()
            found[function.qualname].append(Defined(function, frozenset(called[function]), source))
    return found
