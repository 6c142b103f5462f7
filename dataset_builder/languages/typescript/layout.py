"""Resolves a project's import aliases and workspace packages.

Each package may give an alias another meaning, and the server reads one configuration for all files. So the
scratch copy gets a relative path in place of each specifier that resolves here.
"""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from dataset_builder.analysis.definitions import Layout
from dataset_builder.analysis.language import CodeTree
from lm_eval_longcode.core.layout import Edit

_SPECIFIER = re.compile(rb"""\b(?:from|import|require)\s*\(?\s*["']([^"'\s.\\][^"'\s\\]*)["']""")
_SUFFIX = re.compile(r"(\.d)?\.[mc]?[jt]sx?$")
_SUFFIXES = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
_OUTPUT_FOLDER = re.compile(r"^(dist|lib|build|out|esm?|cjs)/((esm?|cjs|types|src)/)?")
_NEEDED = re.compile(r"package\.json|pnpm-workspace\.yaml|[tj]sconfig.*")


def lay_out(tree: CodeTree) -> Layout:
    files = {path: _read(path, text) for path, text in tree.config.items()}
    resolver = _Resolver(tree.texts, {path: data for path, data in files.items() if data is not None})
    edits = {path: found for path, text in tree.texts.items() if (found := resolver.edits(path, text.encode()))}
    unreadable = [path for path, data in files.items() if data is None and _NEEDED.fullmatch(posixpath.basename(path))]
    problems = [f"{path} cannot be read" for path in unreadable]
    return Layout(edits=edits, problems=list(dict.fromkeys(problems + resolver.configs.problems)))


def _read(path: str, text: str) -> dict[str, Any] | None:
    if path.endswith(".json"):
        return read_json(text)
    try:
        data = yaml.safe_load(text) or {}
    except (yaml.YAMLError, ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None


class _Resolver:
    def __init__(self, texts: Mapping[str, str], files: Mapping[str, Mapping[str, Any]]) -> None:
        self._texts = texts
        self._packages = Packages(files)
        self.configs = TsConfigs(files, self._packages.folder)

    def edits(self, path: str, data: bytes) -> list[Edit]:
        edits = []
        for match in _SPECIFIER.finditer(data):
            candidates = self._candidates(path, match[1].decode())
            target = next(filter(None, map(self._source_file, candidates)), None)
            if target is not None and not set(target) & {"'", '"'}:
                relative = posixpath.relpath(f"/{target}", f"/{folder_of(path)}")
                edits.append((match.start(1), match.end(1), f"./{relative}"))
        return edits

    def _candidates(self, importer: str, specifier: str) -> Iterator[str]:
        yield from self.configs.targets(importer, specifier)
        for home, path in self._packages.targets(importer, specifier):
            target = join(home, path)
            yield target
            # A package's entry is often the compiler's output, which stands for its source.
            for options in self.configs.governing(join(home, "package.json")):
                if options.out_dir and target.startswith(f"{options.out_dir}/"):
                    yield join(options.root_dir or join(home, "src"), target.removeprefix(f"{options.out_dir}/"))
            if _OUTPUT_FOLDER.match(path := posixpath.normpath(path)):
                yield from (join(home, _OUTPUT_FOLDER.sub(source, path)) for source in ("src/", "source/", ""))

    def _source_file(self, path: str) -> str | None:
        if path in self._texts:
            return path
        stems = (path, _SUFFIX.sub("", path), join(path, "index"))
        return next((stem + suffix for stem in stems for suffix in _SUFFIXES if stem + suffix in self._texts), None)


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


@dataclass
class CompilerOptions:
    """The options that decide imports, after `extends`. Folders are relative to the tree's top."""

    project: str  # the folder of the configuration that extends the others
    base_url: str | None = None
    paths: Mapping[str, Any] = field(default_factory=dict)
    paths_folder: str = "."  # of the file that gave `paths`
    out_dir: str | None = None
    root_dir: str | None = None
    include: tuple[str, ...] = ()  # the folder or file before each pattern's first wildcard

    def covers(self, path: str) -> bool:
        return any(place == path or place in folders_above(path) for place in self.include)

    def place(self, path: str, folder: str) -> str:
        if path.startswith("${configDir}"):
            return join(self.project, "." + path.removeprefix("${configDir}"))
        return join(folder, path)


class TsConfigs:
    def __init__(self, files: Mapping[str, Mapping[str, Any]], package_folder: Callable[[str], str | None]) -> None:
        """`files` are the JSON files by path. `package_folder` finds a workspace's package by its name."""
        self._files = files
        self._package_folder = package_folder
        self.problems: list[str] = []
        self._by_folder: dict[str, list[CompilerOptions]] = {}
        for path in sorted(files, key=lambda path: (posixpath.basename(path) != "tsconfig.json", path)):
            if _PROJECT_FILE.fullmatch(posixpath.basename(path)):
                options = CompilerOptions(folder_of(path))
                self._apply(options, path, ())
                self._by_folder.setdefault(options.project, []).append(options)

    def governing(self, path: str) -> list[CompilerOptions]:
        """Return the configurations of the nearest folder that has any, those that include the file first."""
        for folder in folders_above(path):
            if folder in self._by_folder:
                return sorted(self._by_folder[folder], key=lambda options: not options.covers(path))
        return []

    def targets(self, importer: str, specifier: str) -> Iterator[str]:
        """Yield the paths that `paths` and `baseUrl` give a specifier, in the compiler's order."""
        for options in self.governing(importer):
            if found := best_pattern(options.paths, specifier):
                targets, star = found
                for target in as_strings(targets):
                    yield options.place(target.replace("*", star), options.base_url or options.paths_folder)
            if options.base_url is not None:
                yield join(options.base_url, specifier)

    def _apply(self, options: CompilerOptions, path: str, extending: tuple[str, ...]) -> None:
        config = self._files[path]
        folder = folder_of(path)
        for name in as_strings(config.get("extends")):
            parent = self._find_parent(folder, name)
            if parent is None and name.startswith("."):
                self.problems.append(f"{path} extends {name}, which was not found")
            elif parent is not None and parent not in (path, *extending):
                self._apply(options, parent, (*extending, path))
        given = as_table(config.get("compilerOptions"))
        for key, name in {"baseUrl": "base_url", "outDir": "out_dir", "rootDir": "root_dir"}.items():
            if key in given:
                setattr(options, name, options.place(given[key], folder) if isinstance(given[key], str) else None)
        if "paths" in given:
            options.paths, options.paths_folder = as_table(given["paths"]), folder
        if "include" in config:
            fixed_parts = (re.sub(r"[^/]*[*?].*", "", pattern) for pattern in as_strings(config["include"]))
            options.include = tuple(options.place(part, folder) for part in fixed_parts)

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


def split_package(specifier: str) -> tuple[str, str]:
    """Return a specifier's package name, and the path after it."""
    parts = specifier.split("/")
    size = 2 if specifier.startswith("@") else 1
    return "/".join(parts[:size]), "/".join(parts[size:])


_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_LOCAL_VERSIONS = ("workspace:", "file:", "link:", "portal:")
_ENTRY_FIELDS = ("source", "types", "typings", "module", "main")


class Packages:
    def __init__(self, files: Mapping[str, Mapping[str, Any]]) -> None:
        """`files` are the JSON and YAML files by path."""
        self._manifests = {folder_of(p): data for p, data in files.items() if posixpath.basename(p) == "package.json"}
        workspaces = [(folder_of(path), _workspace_patterns(path, data)) for path, data in files.items()]
        self._has_workspaces = any(patterns for _, patterns in workspaces)
        self._members = {folder for folder in self._manifests if any(_is_member(folder, *w) for w in workspaces)}
        self._by_name: dict[str, list[str]] = {}
        for folder, manifest in self._manifests.items():
            for name in as_strings(manifest.get("name")):
                self._by_name.setdefault(name, []).append(folder)

    def folder(self, name: str) -> str | None:
        """Return the folder of the tree's one package of this name. Members of a workspace come first."""
        folders = self._by_name.get(name, [])
        folders = [folder for folder in folders if folder in self._members] or folders
        return folders[0] if len(folders) == 1 else None

    def targets(self, importer: str, specifier: str) -> Iterator[tuple[str, str]]:
        """Yield each file that a specifier may name, as a package's folder and a path in it. It may be compiled."""
        own = next((folder for folder in folders_above(importer) if folder in self._manifests), None)
        if specifier.startswith("#"):
            if own is not None:
                yield from ((own, path) for path in _mapped(as_table(self._manifests[own].get("imports")), specifier))
            return
        name, subpath = split_package(specifier)
        home = self._linked_folder(name, own)
        if home is None:
            return
        manifest = self._manifests[home]
        exports = manifest.get("exports")
        if not any(key.startswith(".") for key in as_table(exports)):
            exports = {".": exports}
        paths = _mapped(as_table(exports), f"./{subpath}" if subpath else ".")
        if not subpath:
            paths += [path for field in _ENTRY_FIELDS for path in as_strings(manifest.get(field))]
        for path in [*paths, subpath or "index", f"src/{subpath or 'index'}"]:
            yield home, path

    def _linked_folder(self, name: str, own: str | None) -> str | None:
        """Return the folder that a package manager would link under this name, for the package in `own`."""
        manifest = self._manifests[own] if own is not None else {}
        if manifest.get("name") == name:
            return own
        versions = [v for field in _DEPENDENCIES for v in as_strings(as_table(manifest.get(field)).get(name))]
        local_versions = [version for version in versions if version.startswith(_LOCAL_VERSIONS)]
        for version in local_versions:
            folder = join(own or ".", version.partition(":")[2])
            if folder in self._manifests and folder != own:
                return folder
        home = self.folder(name)
        # The source may be a folder below the workspace's top. A scoped name is not someone else's by chance.
        is_linked = home in self._members or local_versions or (name.startswith("@") and not self._has_workspaces)
        return home if is_linked else None


def _workspace_patterns(path: str, data: Mapping[str, Any]) -> list[str]:
    name = posixpath.basename(path)
    if name == "pnpm-workspace.yaml":
        return as_strings(data.get("packages"))
    if name == "package.json":
        workspaces = data.get("workspaces")
        return as_strings(as_table(workspaces).get("packages", workspaces))
    return []


def _is_member(folder: str, top: str, patterns: Sequence[str]) -> bool:
    def matches(pattern: str) -> bool:
        expression = re.escape(join(top, pattern)).replace(r"\*\*/", "(.*/)?").replace(r"\*\*", ".*")
        return re.fullmatch(expression.replace(r"\*", "[^/]*"), folder) is not None

    is_excluded = any(matches(pattern[1:]) for pattern in patterns if pattern.startswith("!"))
    return not is_excluded and any(map(matches, patterns))


def _mapped(table: Mapping[str, Any], key: str) -> list[str]:
    """Return the paths that `exports` or `imports` gives a key, under any condition."""
    found = best_pattern(table, key)
    return [path.replace("*", found[1]) for path in _leaves(found[0])] if found else []


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
