"""Which files of a Python project import which, and from what folders. It is inferred from paths and imports."""

import os.path
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from dataset_builder.analysis.definitions import Layout
from dataset_builder.analysis.language import CodeTree
from dataset_builder.analysis.outline import Outline

Dotted = tuple[str, ...]
Files = Mapping[PurePosixPath, Outline]
TOP = PurePosixPath()


def lay_out(tree: CodeTree) -> Layout:
    """The settings list folders, deepest first, each with the roots from which its files import."""
    mount, files = _mounted(tree)
    roots = _import_roots(files)
    names = {root: _top_names(root, files) for root in roots}
    folders = sorted({folder for root in roots for folder in (root, *root.parents)}, key=lambda f: (-len(f.parts), f))
    settings = [(str(folder), [str(root) for root in _search_path(folder, names)]) for folder in folders]
    return Layout(mount=mount, settings=settings)


def module_names(tree: CodeTree) -> dict[str, str]:
    """Return the dotted name by which each file is imported."""
    mount, files = _mounted(tree)
    roots = sorted(_import_roots(files), key=lambda root: -len(root.parts))
    names = {}
    for path in tree.texts:
        file = PurePosixPath(mount, path)
        root = next(root for root in roots if file.is_relative_to(root))
        names[path] = ".".join(_dotted(file.relative_to(root)))
    return names


def _dotted(file: PurePosixPath) -> Dotted:
    return file.parent.parts if file.name == "__init__.py" else (*file.parent.parts, file.stem)


def _absolute_imports(outline: Outline) -> Iterator[Dotted]:
    for module in outline.modules:
        parts = tuple(module.split("."))
        if parts[0] and parts[0] not in sys.stdlib_module_names:
            yield parts


def _mounted(tree: CodeTree) -> tuple[str, Files]:
    mount = _package_path(tree)
    return mount, {PurePosixPath(mount, path): outline for path, outline in tree.outlines.items()}


def _package_path(tree: CodeTree) -> str:
    """If the source is a package's own folder, return the path that its imports give it, such as `acme/core`."""
    name = tree.folder_name.replace("-", "_")
    is_package = "__init__.py" in tree.texts
    modules = {_dotted(PurePosixPath(path)) for path in tree.texts}
    has_namesake = any(module[:1] == (name,) or module[:2] == ("src", name) for module in modules)
    if not name.isidentifier() or (has_namesake and not is_package):
        return ""
    paths = []
    for outline in tree.outlines.values():
        for parts in _absolute_imports(outline):
            for end in (n + 1 for n, part in enumerate(parts) if part == name):
                rest = parts[end:]
                if rest and (rest in modules or rest[:-1] in modules) and parts[:end] not in modules:
                    paths.append("/".join(parts[:end]))
    if paths:
        return max(sorted(set(paths)), key=paths.count)
    return name if is_package and not has_namesake else ""


def _import_roots(files: Files) -> set[PurePosixPath]:
    packages = {file.parent for file in files if file.name == "__init__.py"} - {TOP}
    outermost = {package for package in packages if packages.isdisjoint(package.parents)}
    sources = {folder for file in files for folder in file.parents if folder.name == "src"}
    sources = {folder for folder in sources if packages.isdisjoint(folder.parents)}
    # Below `src`, a folder without `__init__.py` is a namespace package and not a root.
    guessed = {package.parent for package in outermost if sources.isdisjoint(package.parent.parents)}
    shown = _roots_shown_by_imports(files, packages)
    namespaces = {name for root, name in shown if root / name not in packages}
    guessed = {root.parent if root.name in namespaces else root for root in guessed}
    return {TOP} | sources | guessed | {root for root, _ in shown}


def _roots_shown_by_imports(files: Files, packages: Collection[PurePosixPath]) -> set[tuple[PurePosixPath, str]]:
    """Return each folder from which an import finds what it names, with the import's first name."""
    homes: defaultdict[Dotted, list[tuple[PurePosixPath, PurePosixPath]]] = defaultdict(list)
    for file in files:
        for root in reversed(file.parents):
            if root in packages:
                break
            homes[_dotted(file.relative_to(root))].append((root, file))
    shown = set()
    for importer, outline in files.items():
        for parts in _absolute_imports(outline):
            # A bare `import yaml` does not show that the project's own `yaml.py` is meant.
            found = list(homes.get(parts, ())) if len(parts) > 1 else []
            found += [(root, file) for root, file in homes.get(parts[:-1], ()) if _offers(files[file], parts)]
            shown |= {(root, parts[0]) for root, file in found if file != importer}
    return shown


def _offers(outline: Outline, parts: Dotted) -> bool:
    """Whether a module defines the imported name, or passes it on from somewhere else."""
    name = parts[-1]
    if any(item.qualname == name for items in (outline.functions, outline.classes) for item in items):
        return True
    return name in outline.imports and outline.imports[name].module != ".".join(parts[:-1])


def _top_names(root: PurePosixPath, files: Files) -> set[str]:
    """Return the modules and regular packages that a root offers. A namespace package may span several roots."""
    modules = {file.stem for file in files if file.parent == root}
    return modules | {file.parent.name for file in files if file.name == "__init__.py" and file.parent.parent == root}


def _search_path(folder: PurePosixPath, names: Mapping[PurePosixPath, set[str]]) -> list[PurePosixPath]:
    """Return the roots for the files of a folder, nearest first.

    Two roots that are equally near and offer one name are both left out, since either could be the wrong one.
    """

    def distance(root: PurePosixPath) -> tuple[int, bool]:
        steps_up = next(n for n, above in enumerate((folder, *folder.parents)) if root.is_relative_to(above))
        return steps_up, not folder.is_relative_to(root)

    path: list[PurePosixPath] = []
    taken: set[str] = set()
    for nearness in sorted({distance(root) for root in names}):
        equals = sorted(root for root in names if distance(root) == nearness)
        for root in equals:
            if not any((names[root] & names[other]) - taken for other in equals if other != root):
                path.append(root)
        taken |= {name for root in path for name in names[root]}
    return path


def import_graph(tree: CodeTree) -> dict[str, list[str]]:
    """Return each file's neighbours: the files that it imports, and those that import it."""
    modules = module_names(tree)
    paths = defaultdict(list)
    for path, module in modules.items():
        paths[module].append(path)
    neighbours: dict[str, set[str]] = {path: set() for path in tree.texts}
    for path, outline in tree.outlines.items():
        for target in outline.modules:
            parts = _absolute(target, modules[path], is_package=path.endswith("__init__.py"))
            candidates = paths.get(".".join(parts)) or paths.get(".".join(parts[:-1]))
            if candidates and (other := _nearest(path, candidates)) != path:
                neighbours[path].add(other)
                neighbours[other].add(path)
    return {path: sorted(found) for path, found in neighbours.items()}


def _absolute(target: str, importer: str, is_package: bool) -> list[str]:
    parts = target.lstrip(".").split(".")
    level = len(target) - len(target.lstrip("."))
    if level == 0:
        return parts
    package = importer.split(".") if is_package else importer.split(".")[:-1]
    return package[: len(package) - level + 1] + parts


def _nearest(path: str, candidates: list[str]) -> str:
    """Several services may each have a module of one name."""
    return max(candidates, key=lambda other: len(os.path.commonpath([path, other])))
