"""The one grammar by which a function's name is read, and whether two names agree."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lm_eval_longcode.languages import LANGUAGES, language_of


class QualifiedName(NamedTuple):
    """A function as the gold names it."""

    path: str
    parts: tuple[str, ...]  # its classes, and then its own name

    @classmethod
    def parse(cls, item: str) -> QualifiedName:
        path, _, qualname = item.rpartition("::")
        return cls(path, tuple(part.lstrip("#") for part in qualname.split(".")))

    def __str__(self) -> str:
        return qualified_name(self.path, ".".join(self.parts))


@dataclass(frozen=True)
class Mention:
    """A function as a reply names it, or a file that stands alone."""

    path: str  # empty if no file is given
    parts: tuple[str, ...]  # any modules, any classes, and then the function's own name; empty for a file alone
    scopes: int = 0  # how many of the first parts are followed by `::`

    def __str__(self) -> str:
        return qualified_name(self.path, ".".join(self.parts))

    def names(self, function: QualifiedName) -> bool:
        """Whether the qualified name is right, and whatever is told of the place ends the true one."""
        count = len(function.parts)
        if self.parts[-count:] != function.parts:
            return False
        if self.path and not f"/{function.path}".endswith(f"/{self.path}"):
            return False
        modules = self.parts[:-count]
        if not modules:
            return bool(self.path) or count > 1  # Outside a class, a name alone could be any file's.
        if not self.path:
            return _ends_module_path(modules, function.path)
        # After a file, a further word names an enclosing function, unless it is written as a module in the file.
        language = language_of(function.path)
        has_inline_modules = language is not None and language.has_inline_modules
        return has_inline_modules and len(modules) <= self.scopes and all(map(str.islower, modules))


def qualified_name(path: str, qualname: str) -> str:
    return f"{path}::{qualname}" if path else qualname


def _ends_module_path(modules: Sequence[str], path: str) -> bool:
    language = language_of(path)
    if language is None:
        return False
    folders = path.rpartition(".")[0].replace("-", "_").split("/")
    given = [module.replace("-", "_") for module in modules if module not in language.root_names]
    # A package's own file stands for its folder, and the folder `src` is no module.
    package = folders[:-1] if folders[-1] in language.package_files else folders
    spellings = [folders, package, [folder for folder in package if folder != "src"]]
    if not given:
        return package[-1:] == ["src"]
    return any(spelling[-len(given) :] == given for spelling in spellings)


_LONGEST_MENTION = 400  # characters
BRACKETED_FOLDER = r"""(?<=[/\\])[\[(][^\s/\\"',]{1,60}[\])](?=[/\\.]\S)"""  # as in `app/[id]/page.tsx`

_DECORATION = re.compile(r"[`*\"'“”‘’]")
_EMPHASISED_START = re.compile(r"(?:\*\*)?(?:`([^`]+)`|([^*]+)\*\*)")
_KEYWORDS = re.compile(r"(?:(?:async|def|function|fn|pub|new|export|static|const)\s+(?![-–—(])|path::(?=.*::))*")
_SEPARATOR = r"(?:(?:::?|\.)#?|#|/)"
_NAME = re.compile(rf"#?((?:[\w$]+{_SEPARATOR})*(?!\d)[\w$]+)")
_REMARK = re.compile(r"\.?\s*$|\s*[:(<@\[\]]|\s+(?:[-–—]|->|in|from|at|via|defined)(?:\s|$)")
_PLACE_WORD = r"(?:(?:defined|declared|located|function|method) )?(?:in|from|at|file|path):?\s+"
_BEFORE_FILE = re.compile(rf"(?:\(\))?[\s(\[:@–—-]*(?:{_PLACE_WORD})*")
_AFTER_FILE = r"(?::L?\d+(?:-\d+)?)?(?:\s*(?:::?|#|->|→)\s*|\s+(?:[-–—]\s+)?|\s*[)\],]|\.?$)"


def read_mention(text: str, strict: bool = False) -> Mention | None:
    """Return what one item of a list names, or None if it is prose.

    Unless `strict`, the text is known to be an item, so anything may follow a name that is emphasised.
    """
    return _read(text[:_LONGEST_MENTION], strict, tuple(LANGUAGES.names()))


def bare_name(text: str) -> str:
    """Return `name` of `Class.name`, `name()`, `file.py:name`, `Vec<T>::name` and the like. Empty if there is none."""
    mention = read_mention(text)
    return mention.parts[-1] if mention and mention.parts else ""


@functools.lru_cache(maxsize=4096)
def _read(text: str, strict: bool, languages: tuple[str, ...]) -> Mention | None:
    suffixes = tuple(suffix for name in languages for suffix in LANGUAGES[name].suffixes)
    path, text = _take_file(_undecorated(text, strict), suffixes, may_have_spaces=not strict)
    if path and not text.strip(":-–— "):
        return Mention(path, ())

    text = _undecorated(text.lstrip("-–— "), strict=True).replace(".<locals>.", ".").replace(".prototype.", ".")
    for language in languages:
        text = LANGUAGES[language].simplify_name(text)
    name = _NAME.match(text)
    if name is None or not _REMARK.match(text, name.end()):
        return None

    if not path:
        remark = text[name.end() :]
        path, _ = _take_file(_BEFORE_FILE.sub("", remark, count=1), suffixes)
    parts = tuple(part for part in re.split(_SEPARATOR, name[1]) if not part.isdecimal())
    return Mention(path, parts, scopes=name[1].partition(".")[0].count("::"))


def _undecorated(text: str, strict: bool) -> str:
    """Return the text without quotes, emphasis and leading keywords."""
    if not strict and (emphasised := _EMPHASISED_START.match(text)):
        remark = text[emphasised.end() :].lstrip("*:-–— ")
        text = f"{emphasised[1] or emphasised[2]} - {remark}"
    text = _DECORATION.sub("", text).strip().lstrip("[")
    if placeholder := re.fullmatch(r"<([^<>]*)>", text):  # as the form shows its names
        text = placeholder[1]
    return _KEYWORDS.sub("", text, count=1)


def _take_file(text: str, suffixes: tuple[str, ...], may_have_spaces: bool = False) -> tuple[str, str]:
    """Return the file that a text starts with, or else an empty string, and the rest of the text."""
    plain_file, any_file = _file_patterns(suffixes)
    file = plain_file.match(text)
    if file is None and may_have_spaces:
        file = any_file.match(text)
    if file is None:
        return "", text
    return file[1].replace("\\", "/").removeprefix("./").lstrip("/"), text[file.end() :]


@functools.cache
def _file_patterns(suffixes: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """In the form that is asked for, which the second pattern reads, a path may hold any character."""
    suffix = "|".join(map(re.escape, (".pyi", *suffixes)))
    plain_file = re.compile(rf"((?:[\w./\\@$+-]|{BRACKETED_FOLDER})+(?:{suffix})){_AFTER_FILE}")
    return plain_file, re.compile(rf"([^:/]*/[^:]*(?:{suffix}))::")
