"""Counts how many of a project's imports of its own functions and classes the language server resolves."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import TypedDict

from dataset_builder.analysis.language import CodeTree
from dataset_builder.analysis.outline import Site
from dataset_builder.analysis.resolver import resolve_many
from dataset_builder.core.fingerprint import closure_hash
from dataset_builder.core.stages import Stage
from lm_eval_longcode.core.hashing import tree_hash


class OwnImports(TypedDict):
    resolved: int
    unresolved: list[str]  # each as `name from module in path`
    problems: list[str]  # with the configuration


def count_own_imports(trees: Sequence[CodeTree]) -> list[OwnImports]:
    stages = [Stage("own-imports", _key(tree)) for tree in trees]
    counts = [stage.load() for stage in stages]
    missing = [n for n, count in enumerate(counts) if count is None]
    requests = [(trees[n], import_sites(trees[n])) for n in missing]
    for n, (tree, sites), resolutions in zip(missing, requests, resolve_many(requests), strict=True):
        homes = _homes(tree)
        count = OwnImports(resolved=0, unresolved=[], problems=list(tree.language.server.lay_out(tree).problems))
        for path, site in sites:
            found, (module, name, _) = resolutions[site], tree.outlines[path].imports[site.name]
            if found.functions or found.classes or found.value:
                count["resolved"] += 1
            elif found.unresolved_import and _looks_own(module, homes[name] - {path}):
                count["unresolved"].append(f"{name} from {module} in {path}")
        counts[n] = stages[n].store(count)
    return counts


def _key(tree: CodeTree) -> object:
    server = tree.language.server
    code = closure_hash(__name__, type(server).__module__, tree.language.outline.__module__)
    return [code, server.version(), tree.hash, tree_hash(tree.config), tree.folder_name]


def _homes(tree: CodeTree) -> dict[str, set[str]]:
    """Return the files that define each name at their top level."""
    homes = defaultdict(set)
    for path, outline in tree.outlines.items():
        for items in (outline.functions, outline.classes):
            for item in items:
                if item.qualname == item.name:
                    homes[item.name].add(path)
    return homes


def import_sites(tree: CodeTree) -> list[tuple[str, Site]]:
    """Return the imports of the names that the project defines at the top of a file."""
    homes = _homes(tree)
    return [
        (path, Site(local, found.at, holder=None, is_call=False, is_attribute=False))
        for path, outline in tree.outlines.items()
        for local, found in outline.imports.items()
        if found.name in homes and found.at is not None
    ]


def _looks_own(module: str, defining_paths: set[str]) -> bool:
    """Tell an import that failed from one of a library that has a name in common with the project."""
    if not defining_paths:
        return False
    if not module[:1].isalnum():  # relative, or an alias such as `@/money`
        return True
    last_word = re.findall(r"[\w-]+", module)[-1]
    return any(last_word in re.findall(r"[\w-]+", path) for path in defining_paths)
