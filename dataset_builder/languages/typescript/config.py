"""Reads tsconfig.json and its relatives, as data."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")
_PROJECT_FILE = re.compile(r"[tj]sconfig([.-].+)?\.json")


def read_json(text: str) -> dict[str, Any] | None:
    """Read an object that may have comments and trailing commas. Return None if the text is not one."""
    text = re.sub(r"[\ufeff\u200b\x1a]", "", text).replace("\xa0", " ")
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda match: match[1] or " ", text)
    try:
        value = json.loads(text if text.strip() else "{}")
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def as_table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_strings(value: object) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def join(folder: str, path: str) -> str:
    """Join two paths of the tree. Its top folder is `.`."""
    return posixpath.normpath(posixpath.join(folder, path.replace("\\", "/")))


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def folders_above(path: str) -> Iterator[str]:
    while path != ".":
        path = folder_of(path)
        yield path


def best_pattern(patterns: Mapping[str, Any], name: str) -> tuple[Any, str] | None:
    """Return the value of the key that matches best, and what its `*` stands for: exact, or else longest prefix."""
    if name in patterns:
        return patterns[name], ""
    for pattern in sorted(patterns, key=lambda pattern: (-pattern.find("*"), -len(pattern))):
        prefix, star, suffix = pattern.partition("*")
        if star and name.startswith(prefix) and name[len(prefix) :].endswith(suffix):
            return patterns[pattern], name[len(prefix) :].removesuffix(suffix)
    return None


@dataclass(frozen=True)
class CompilerOptions:
    """The options that decide imports, after `extends`. Folders are relative to the tree's top."""

    base_url: str | None = None
    paths: Mapping[str, Any] = field(default_factory=dict)
    paths_folder: str = "."  # of the file that gave `paths`
    out_dir: str | None = None
    root_dir: str | None = None
    include: tuple[str, ...] = ()  # the folder or file before each pattern's first wildcard

    def covers(self, path: str) -> bool:
        return any(place == path or place in folders_above(path) for place in self.include)


class TsConfigs:
    def __init__(self, files: Mapping[str, Mapping[str, Any]], package_folder: Callable[[str], str | None]) -> None:
        """`files` are the JSON files by path. `package_folder` finds a workspace's package by its name."""
        self._files = files
        self._package_folder = package_folder
        self.missing: list[tuple[str, str]] = []  # a file, and the relative path that it extends in vain
        self._by_folder: dict[str, list[tuple[str, CompilerOptions]]] = {}
        for path in sorted(files, key=lambda path: (posixpath.basename(path) != "tsconfig.json", path)):
            if _PROJECT_FILE.fullmatch(posixpath.basename(path)):
                folder = folder_of(path)
                self._by_folder.setdefault(folder, []).append(
                    (folder, self._apply(CompilerOptions(), path, folder, ()))
                )

    def governing(self, path: str) -> list[tuple[str, CompilerOptions]]:
        """Return the configurations of the nearest folder that has any, those that include the file first."""
        for folder in folders_above(path):
            if folder in self._by_folder:
                return sorted(self._by_folder[folder], key=lambda pair: not pair[1].covers(path))
        return []

    def targets(self, importer: str, specifier: str) -> Iterator[str]:
        """Yield the paths that `paths` and `baseUrl` give a specifier, in the compiler's order."""
        for project, options in self.governing(importer):
            if found := best_pattern(options.paths, specifier):
                targets, star = found
                for target in as_strings(targets):
                    yield _place(target.replace("*", star), options.base_url or options.paths_folder, project)
            if options.base_url is not None:
                yield join(options.base_url, specifier)

    def _apply(self, options: CompilerOptions, path: str, project: str, extending: tuple[str, ...]) -> CompilerOptions:
        config = self._files[path]
        folder = folder_of(path)
        for name in as_strings(config.get("extends")):
            parent = self._find_parent(folder, name)
            if parent is None and name.startswith("."):
                self.missing.append((path, name))
            elif parent is not None and parent not in (path, *extending):
                options = self._apply(options, parent, project, (*extending, path))
        given = as_table(config.get("compilerOptions"))

        def folder_option(key: str, inherited: str | None) -> str | None:
            if key not in given:
                return inherited
            return _place(given[key], folder, project) if isinstance(given[key], str) else None

        options = replace(
            options,
            base_url=folder_option("baseUrl", options.base_url),
            out_dir=folder_option("outDir", options.out_dir),
            root_dir=folder_option("rootDir", options.root_dir),
        )
        if "paths" in given:
            options = replace(options, paths=as_table(given["paths"]), paths_folder=folder)
        if "include" in config:
            fixed_parts = (re.sub(r"[^/]*[*?].*", "", pattern) for pattern in as_strings(config["include"]))
            options = replace(options, include=tuple(_place(part, folder, project) for part in fixed_parts))
        return options

    def _find_parent(self, folder: str, name: str) -> str | None:
        if name.startswith("."):
            path = join(folder, name)
        else:
            package, subpath = split_package(name)
            home = self._package_folder(package)
            if home is None:
                return None
            path = join(home, subpath)
        return next((p for p in (path, f"{path}.json", join(path, "tsconfig.json")) if p in self._files), None)


def _place(path: str, folder: str, project: str) -> str:
    if path.startswith("${configDir}"):
        return join(project, "." + path.removeprefix("${configDir}"))
    return join(folder, path)


def split_package(specifier: str) -> tuple[str, str]:
    """Return a specifier's package name, and the path after it."""
    parts = specifier.split("/")
    size = 2 if specifier.startswith("@") else 1
    return "/".join(parts[:size]), "/".join(parts[size:])
