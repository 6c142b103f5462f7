"""Finds the code behind a name in a sample's files, for people to read. No score depends on it."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import NamedTuple

from lm_eval_longcode.core.layout import split_files
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.core.splice import dedent
from lm_eval_longcode.languages import language_of
from lm_eval_longcode.scoring.mentions import QualifiedName
from lm_eval_longcode.scoring.name_grammar import read_mention


class FunctionSource(NamedTuple):
    function: QualifiedName
    source: str


class SourceLookup:
    """The functions of one context, or of one agent's tree. A file is read only once a name leads to it."""

    def __init__(self, sample: Sample) -> None:
        self._files: Mapping[str, str] = sample.files or dict(split_files(sample.context))
        self.find = functools.cache(self._find)

    def _find(self, item: str) -> list[FunctionSource]:
        """Return the functions that a name means. If its file or class fits none, return all that have the name."""
        mention = read_mention(item)
        if mention is None or not mention.parts:
            return []
        name = mention.parts[-1]
        paths = [mention.path] if mention.path in self._files else []
        namesakes = self._named(name, paths) or self._named(name, list(self._files))
        return [found for found in namesakes if mention.names(found.function)] or namesakes

    def _named(self, name: str, paths: list[str]) -> list[FunctionSource]:
        return [
            found
            for path in paths
            if name in self._files[path]
            for found in _functions_named(name, path, self._files[path])
        ]


@functools.lru_cache(maxsize=4096)
def _outer_functions(path: str, text: str) -> list[FunctionSource]:
    language = language_of(path)
    return [
        FunctionSource(QualifiedName(path, (*found.classes, found.name)), "\n".join(found.lines).rstrip())
        for found in (language.definitions(text) if language else [])
    ]


def _functions_named(name: str, path: str, text: str, outer: tuple[str, ...] = ()) -> list[FunctionSource]:
    found = []
    for function, source in _outer_functions(path, text):
        parts = (*outer, *function.parts)
        if parts[-1] == name:
            found.append(FunctionSource(QualifiedName(path, parts), dedent(source)))
        body = source.partition("\n")[2]
        if name in body:
            found += _functions_named(name, path, body, parts)
    return found
