"""Finds the code behind a name in a sample's files, for people to read. No score depends on it."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from typing import NamedTuple

from lm_eval_longcode.core.layout import split_files
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.core.splice import dedent
from lm_eval_longcode.languages import language_of
from lm_eval_longcode.languages.language import Language
from lm_eval_longcode.languages.outline import FileOutline
from lm_eval_longcode.scoring.mentions import QualifiedName
from lm_eval_longcode.scoring.name_grammar import read_mention

_COMMENT_LINE = re.compile(r'''^[ \t]*(?:# |//|/\*|\*[ /])(?!.*""").*''', re.MULTILINE)
_AFTER_HEADER = re.compile(r"^[ \t]*[^\s@].*\n", re.MULTILINE)  # the first line that is no decorator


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
        namesakes = self._named(name, paths) or self._named(name, list(self._files)) or self._assigned(name)
        return [found for found in namesakes if mention.names(found.function)] or namesakes

    def _named(self, name: str, paths: list[str]) -> list[FunctionSource]:
        return [found for path in paths for found in _functions_named(name, path, self._files[path])]

    def _assigned(self, name: str) -> list[FunctionSource]:
        """Return the statements that give the name an arrow function, in a form that an outline passes over."""
        assignment = re.compile(rf"\s*(?:\w+ +)*#?{re.escape(name)}(?::[^=]*| *)=(?!=)")
        found = []
        for path, text in self._files.items():
            if name in text and "=>" in text and (language := language_of(path)):
                lines, outline = text.split("\n"), _outline(text, language)
                for number in (number for number, line in enumerate(outline.code) if assignment.match(line)):
                    margin = lines[number].removesuffix(lines[number].lstrip())
                    statement = lines[number : outline.end_of(number, len(lines))]
                    while not statement[-1].startswith(margin) or not statement[-1]:  # It closes the class.
                        statement.pop()
                    source = "\n".join(statement)
                    if "=>" in source:
                        found.append(FunctionSource(QualifiedName(path, (name,)), dedent(source)))
        return found


def _outline(text: str, language: Language) -> FileOutline:
    return FileOutline(_COMMENT_LINE.sub("", text), language)


def _functions_named(name: str, path: str, text: str, outer: tuple[str, ...] = ()) -> list[FunctionSource]:
    if name not in text or name not in _defined_names(path, text):
        return []
    found = []
    for function, source in _outer_functions(path, text):
        parts = (*outer, *function.parts)
        if parts[-1] == name:
            found.append(FunctionSource(QualifiedName(path, parts), dedent(source)))
        if name in source and (body := _AFTER_HEADER.search(source)):
            found += _functions_named(name, path, source[body.end() :], parts)
    return found


@functools.lru_cache(maxsize=8192)
def _defined_names(path: str, text: str) -> frozenset[str]:
    """Return all that a file may define, which is much quicker to find than its outline."""
    language = language_of(path)
    patterns = filter(None, (language.definition, language.method)) if language else ()
    matches = (match for pattern in patterns for match in re.finditer(pattern, text, re.MULTILINE))
    return frozenset(match[match.lastindex or 0] for match in matches)


@functools.lru_cache(maxsize=4096)
def _outer_functions(path: str, text: str) -> list[FunctionSource]:
    language, lines = language_of(path), text.split("\n")
    return [
        FunctionSource(QualifiedName(path, (*classes, name)), "\n".join(lines[number] for number in excerpt.lines))
        for classes, name, excerpt in (_outline(text, language).functions if language else [])
    ]
