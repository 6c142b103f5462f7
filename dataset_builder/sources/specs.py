"""Reads the SOURCE arguments, and the files that list sources."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dataset_builder.languages import BUILDER_LANGUAGES
from lm_eval_longcode.datasets.trees import decode
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import suites

_ATTRIBUTE = re.compile(r"""[\s,;]+(name|only|language|licen[cs]e)\s*=\s*("[^"]*"|[^\s,;"]+)""", re.IGNORECASE)
_GIT = re.compile(r"(git\+)?(https?|ssh|git|file)://|git\+|[\w.-]+@[\w.-]+:", re.IGNORECASE)
_HEADERS = {"source", "sources", "repo", "repos", "repository", "repositories", "url", "urls", "path"}
_QUOTES = "\"'`“”‘’"
_FORMS = "a folder, a git URL (URL or URL@REF), pkg:pypi/NAME@VERSION or pkg:npm/NAME@VERSION"


@dataclass(frozen=True)
class Spec:
    kind: Literal["package", "git", "folder"]
    location: str
    name: str | None = None
    licence: str | None = None
    only: str | None = None  # the one suite that may use it
    language: str | None = None  # the one language whose code is used


def read_specs(arguments: Sequence[str]) -> list[Spec]:
    specs: list[Spec] = []
    for argument in arguments:
        path = Path(argument).expanduser()
        specs += _read_list(path) if path.is_file() else [_parse(argument, Path())]
    return list(dict.fromkeys(specs))


def _read_list(path: Path) -> list[Spec]:
    text = decode(path.name, path.read_bytes())
    if "\0" in text:
        raise LongcodeError(f"{path} is not a text file. A source is {_FORMS}, or a text file that lists them.")
    specs: list[Spec] = []
    for number, line in enumerate(text.split("\n"), 1):
        line = _clean(line)
        is_header = not specs and line.strip(_QUOTES + ":").lower() in _HEADERS
        if not line.strip(_QUOTES) or (is_header and not (path.parent / line).is_dir()):
            continue
        try:
            specs.append(_parse(line, path.parent))
        except LongcodeError as error:
            raise LongcodeError(f"{path}, line {number}: {error}") from None
    if not specs:
        raise LongcodeError(f"{path} lists no source. Write one on each line: {_FORMS}.")
    return specs


def _clean(line: str) -> str:
    """Remove invisible characters, a comment, a list's bullet, and the empty cells that a spreadsheet adds."""
    line = re.sub(r"[\ufeff\u200b\x1a]", "", line).replace("\xa0", " ").strip()
    if line.startswith('"#'):  # a comment that a spreadsheet has quoted
        return ""
    line = re.sub(r"(^|\s)#.*", "", line)
    return re.sub(r"^([-*•]|\d+[.)])\s+", "", line.strip(" \t,;"))


def _parse(line: str, base: Path) -> Spec:
    given = {key.lower(): value.strip(_QUOTES) for key, value in _ATTRIBUTE.findall(line)}
    location = _ATTRIBUTE.sub("", line).strip(" \t,;").strip(_QUOTES).strip()
    only = given.get("only", "").lower()
    suite_names = [suite.name for suite in suites()]
    if only and only not in suite_names:
        raise LongcodeError(f"only={only} is wrong. Choose from: {', '.join(suite_names)}.")
    kind: Literal["package", "git", "folder"]
    if location.lower().startswith("pkg:"):
        kind, location = "package", "pkg:" + location[4:]
    elif _GIT.match(location):
        kind = "git"
    else:
        kind, location = "folder", _folder(location, base)
    if kind != "folder" and not location.startswith(("file:", "git+file:")) and re.search(r"[\s,;]", location):
        raise LongcodeError(
            f"Cannot read {location!r}. Write one source a line, then any name=, only=, language=, licence=."
        )
    return Spec(
        kind,
        location,
        name=given.get("name"),
        licence=given.get("licence") or given.get("license"),
        only=only or None,
        language=_language(given["language"]) if "language" in given else None,
    )


def _language(name: str) -> str:
    """Return the builder's language for a name, which for `javascript` is `typescript`."""
    names = {dialect.name: language.name for language in BUILDER_LANGUAGES for dialect in language.dialects}
    if name.lower() not in names:
        raise LongcodeError(f"language={name} is wrong. Choose from: {', '.join(names)}.")
    return names[name.lower()]


def _folder(location: str, base: Path) -> str:
    for spelling in (location, location.replace("\\", "/")):
        for folder in (base / Path(spelling).expanduser(), Path(spelling)):
            if spelling and folder.is_dir():
                return str(folder.resolve())
    raise LongcodeError(f"There is no folder {location!r}. A source is {_FORMS}.")
