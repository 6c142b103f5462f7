"""A tree's crates and their modules. They are read from `Cargo.toml` as data, or from the paths where there is none."""

from __future__ import annotations

import functools
import posixpath
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tree_sitter import Node

from dataset_builder.analysis import walk_hops
from dataset_builder.analysis.outline import text_of
from dataset_builder.languages.rust.outline import attribute_text, attributed, is_cfg, is_test, parse


class Declaration(NamedTuple):
    """One `mod name;`."""

    name: str
    at: int  # offset of the name
    inside: tuple[str, ...]  # the inline modules around it
    paths: tuple[str, ...]  # of its `#[path]` attributes
    is_test: bool
    is_conditional: bool


class Module(NamedTuple):
    """A file, as one crate reaches it."""

    path: str
    parent: Module | None = None
    declaration: Declaration | None = None
    is_test: bool = False  # whether a declaration on the way from the crate's root is
    is_conditional: bool = False  # likewise


def modules_of(root: str, texts: Mapping[str, str]) -> list[Module]:
    """Return the files of the crate that begins at `root`."""
    found = {root: Module(root)}
    waiting = [root]
    while waiting:
        module = found[waiting.pop()]
        # The declarations for tests come last, so that a file which both kinds lead to is no test.
        for declaration in sorted(_declarations(texts[module.path]), key=lambda d: d.is_test):
            for path in _files(module, declaration):
                if path in texts and path not in found:
                    for_tests = module.is_test or declaration.is_test
                    is_conditional = module.is_conditional or declaration.is_conditional
                    found[path] = Module(path, module, declaration, for_tests, is_conditional)
                    waiting.append(path)
    return list(found.values())


def _files(module: Module, declaration: Declaration) -> list[str]:
    folder, name = posixpath.split(module.path)
    owns_folder = module.declaration is None or name == "mod.rs" or bool(module.declaration.paths)
    inner = posixpath.join(folder if owns_folder else module.path.removesuffix(".rs"), *declaration.inside)
    if declaration.paths:
        base = inner if declaration.inside else folder
        return [posixpath.normpath(posixpath.join(base, path)) for path in declaration.paths]
    return [posixpath.join(inner, f"{declaration.name}.rs"), posixpath.join(inner, declaration.name, "mod.rs")]


@functools.lru_cache(maxsize=4096)
def _declarations(text: str) -> list[Declaration]:
    if not re.search(r"\bmod\s+[\w#]+\s*;", text):
        return []
    return list(_declared_in(parse("", text.encode()), (), in_test=False, in_cfg=False))


def _declared_in(block: Node, inside: tuple[str, ...], in_test: bool, in_cfg: bool) -> Iterator[Declaration]:
    for item, attributes in attributed(block):
        name_node = item.child_by_field_name("name")
        if item.type != "mod_item" or name_node is None:
            continue
        name = text_of(name_node).removeprefix("r#")
        body = item.child_by_field_name("body")
        for_tests = in_test or is_test(item, attributes)
        is_conditional = in_cfg or any(map(is_cfg, attributes))
        if body is not None:
            yield from _declared_in(body, (*inside, name), for_tests, is_conditional)
        else:
            paths = tuple(re.findall(r'\bpath="([^"]+)"', " ".join(map(attribute_text, attributes))))
            yield Declaration(name, name_node.start_byte, inside, paths, for_tests, is_conditional or len(paths) > 1)


MANIFEST = "Cargo.toml"
_DEFAULT_EDITION = "2021"
_STANDARD_CRATES = {"core", "alloc", "std"}
_USUAL_ROOT = re.compile(r"((?P<folder>.*)/)?src/(lib|main|bin/[^/]+|bin/[^/]+/main)\.rs")
Table = Mapping[str, Any]


@dataclass(eq=False)
class Crate:
    root: str
    folder: str  # of its package
    name: str  # by which other crates use it; empty unless it is a library
    modules: list[Module]
    edition: str = _DEFAULT_EDITION
    package: str = ""
    wanted: dict[str, str] | None = None  # the package behind each dependency's name; None with no manifest
    dependencies: dict[str, Crate] = field(default_factory=dict)


def find_crates(texts: Mapping[str, str], config: Mapping[str, str], folder_name: str = "") -> list[Crate]:
    """Return crates that hold every file. A file that no `mod` leads to is the root of a crate of its own."""
    manifests = {posixpath.dirname(path): _read_toml(text) for path, text in config.items()}
    crates: list[Crate] = []
    for folder, manifest in manifests.items():
        if isinstance(manifest.get("package"), dict):
            crates += _package_crates(folder, manifests, texts)
    reached = {module.path for crate in crates for module in crate.modules}
    for path in sorted(texts, key=_likeliest_root_first):
        if path not in reached:
            crates.append(_guessed_crate(path, texts, folder_name))
            reached.update(module.path for module in crates[-1].modules)
    libraries = [crate for crate in crates if crate.name]
    for crate in crates:
        _link(crate, libraries, texts)
    return crates


def _read_toml(text: str) -> Table:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:  # such as a template; the crate is then found by its paths
        return {}


def _table(table: Any, *keys: str) -> Table:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}


def _package_crates(folder: str, manifests: Mapping[str, Table], texts: Mapping[str, str]) -> Iterator[Crate]:
    manifest = manifests[folder]
    around = [other for other in manifests if not other or f"{folder}/".startswith(f"{other}/")]
    workspaces = [_table(manifests[other], "workspace") for other in sorted(around, key=len, reverse=True)]
    workspace = next(filter(None, workspaces), {})
    package = str(manifest["package"].get("name", ""))
    edition = manifest["package"].get("edition", "2015")
    if isinstance(edition, dict):
        edition = _table(workspace, "package").get("edition")
    if edition not in ("2015", "2018", "2021", "2024"):
        edition = _DEFAULT_EDITION

    def place(path: object) -> str:
        return posixpath.normpath(posixpath.join(folder, str(path)))

    library = _table(manifest, "lib")
    names = {place(library.get("path", "src/lib.rs")): str(library.get("name", package)).replace("-", "_")}
    binaries = manifest["bin"] if isinstance(manifest.get("bin"), list) else []
    roots = [place(binary["path"]) for binary in binaries if "path" in _table(binary)]
    roots += [path for path in texts if (usual := _USUAL_ROOT.fullmatch(path)) and (usual["folder"] or "") == folder]
    for root in dict.fromkeys([*names, *roots]):
        if root in texts:
            modules = modules_of(root, texts)
            yield Crate(root, folder, names.get(root, ""), modules, edition, package, _wanted(manifest, workspace))


def _wanted(manifest: Table, workspace: Table) -> dict[str, str]:
    wanted = {}
    for section in [manifest, *_table(manifest, "target").values()]:
        for name, entry in _table(section, "dependencies").items():
            declared = _table(workspace, "dependencies", name) if _table(entry).get("workspace") else _table(entry)
            wanted[name] = str(declared.get("package", name))
    return wanted


def _likeliest_root_first(path: str) -> tuple[bool, int, str]:
    name = posixpath.basename(path)
    is_root = name in ("lib.rs", "main.rs") or bool(_USUAL_ROOT.fullmatch(path))
    return not is_root, path.removesuffix("/mod.rs").count("/"), path


def _guessed_crate(root: str, texts: Mapping[str, str], folder_name: str) -> Crate:
    usual = _USUAL_ROOT.fullmatch(root)
    folder = (usual["folder"] or "") if usual else posixpath.dirname(root)
    is_library = posixpath.basename(root) == "lib.rs"
    name = re.sub(r"\W", "_", posixpath.basename(folder) or folder_name) if is_library else ""
    return Crate(root, folder, name, modules_of(root, texts))


def _link(crate: Crate, libraries: list[Crate], texts: Mapping[str, str]) -> None:
    """Give a crate the libraries of the tree that it may use. Of two with one name, the nearer is taken."""
    text = "\n".join(texts[module.path] for module in crate.modules) if crate.wanted is None else ""
    for library in sorted(libraries, key=lambda other: len(posixpath.commonpath([other.folder, crate.folder]))):
        if crate in walk_hops([library], lambda user: user.dependencies.values()):
            continue
        if crate.wanted is None:
            # The folder `crates/core` is as likely to hold `shop_core`.
            names = sorted(set(re.findall(rf"(?<![\w:])((?:\w+_)?{library.name})::", text)) - _STANDARD_CRATES)
        else:
            names = [library.name] if library.folder == crate.folder else []
            for name, package in crate.wanted.items():
                if package == library.package:
                    names.append(library.name if name == package else name.replace("-", "_"))
        crate.dependencies.update(dict.fromkeys(names, library))
