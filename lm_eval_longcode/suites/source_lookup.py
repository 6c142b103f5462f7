"""Finds the code behind a name in a sample's files, for people to read. No score depends on it."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lm_eval_longcode.core.layout import dedent, split_files
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.languages import language_of
from lm_eval_longcode.languages.language import Language
from lm_eval_longcode.languages.outline import CONTINUATION, FileOutline, captured, indent_of
from lm_eval_longcode.scoring.name_grammar import QualifiedName, read_mention

_COMMENT_LINE = re.compile(r'''^[ \t]*(?:# |//|/\*|\*[ /])(?!.*""").*''', re.MULTILINE)
_ASSIGNMENT = r"^\s*(?:\w+ +)*#?([\w$]+)(?::[^=]*| *)=(?![=>])"  # It may be of an arrow function.
_LONGEST_LINE = 300  # characters that are searched for a header


class FunctionSource(NamedTuple):
    function: QualifiedName
    source: str


class _Scope(NamedTuple):
    name: str
    is_class: bool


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
        namesakes = self._named(name, paths) or self._named(name, self._files)
        return [found for found in namesakes if mention.names(found.function)] or namesakes

    def _named(self, name: str, paths: Iterable[str]) -> list[FunctionSource]:
        texts = ((path, self._files[path]) for path in paths)
        return [found for path, text in texts if name in text for found in _functions_named(name, path, text)]


@functools.lru_cache(maxsize=16384)  # Contexts share files.
def _functions_named(name: str, path: str, text: str) -> list[FunctionSource]:
    """Start from the lines that hold the name. That finds nested functions too, and most files need no reading."""
    language = language_of(path)
    if language is None:
        return []
    found = []
    patterns = (language.definition, language.method, _ASSIGNMENT if language.method else "")
    for start, line in _lines_with(name, text):
        pattern = next((pattern for pattern in patterns if captured(pattern, line) == name), None)
        if pattern is None:
            continue
        outline = _outline(text, language)
        code = outline.code
        head = text.count("\n", 0, start)
        if name not in code[head]:  # It stands in a string or a comment.
            continue
        outer = (n for n in range(head, len(code)) if code[n].strip() and indent_of(code[n]) < indent_of(code[head]))
        end, scopes = outline.end_of(head, next(outer, len(code))), _scopes_of(code, head, language)
        if pattern is _ASSIGNMENT and not any("=>" in line for line in code[head:end]):
            continue
        is_in_class = bool(scopes) and scopes[-1].is_class
        if not is_in_class and pattern is not _ASSIGNMENT and _is_call(name, code[head:end]):
            continue
        function = QualifiedName(path, (*(scope.name for scope in scopes), name))
        found.append(FunctionSource(function, dedent("\n".join(text.split("\n")[head:end]))))
    return found


def _lines_with(name: str, text: str) -> Iterator[tuple[int, str]]:
    """Yield the position and the beginning of each line that holds the name."""
    end = 0
    while (position := text.find(name, end)) >= 0:
        start = text.rfind("\n", 0, position) + 1
        end = text.find("\n", position) + 1 or len(text)
        yield start, text[start : min(end, start + _LONGEST_LINE)].rstrip("\n")


@functools.lru_cache(maxsize=1024)
def _outline(text: str, language: Language) -> FileOutline:
    return FileOutline(_COMMENT_LINE.sub("", text), language)


def _scopes_of(code: Sequence[str], head: int, language: Language) -> list[_Scope]:
    """Return the classes and the functions around a line, the outermost first."""
    scopes, margin = [], indent_of(code[head])
    for line in reversed(code[:head]):
        if margin == 0:
            break
        if line.strip() and indent_of(line) < margin and not CONTINUATION.match(line):
            margin = indent_of(line)
            container = captured(language.container, line)
            if name := container or captured(language.definition, line):
                scopes.append(_Scope(name, is_class=bool(container)))
    return scopes[::-1]


def _is_call(name: str, statement: Sequence[str]) -> bool:
    """A call begins as a method's header does, and has no body."""
    return statement[0].lstrip().startswith(f"{name}(") and not statement[-1].rstrip(" ,").endswith("}")
