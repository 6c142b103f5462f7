"""What the names at a tree's sites stand for, and how many of its own imports resolve."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple, TypedDict

from more_itertools import constrained_batches

from dataset_builder.analysis import definitions
from dataset_builder.analysis.definitions import BUILTIN, LIBRARY, Layout, Place, PlacedTree, Query, find_definitions
from dataset_builder.analysis.language import CodeTree
from dataset_builder.analysis.outline import Class, Function, Resolution, Site, line_start
from dataset_builder.caching import Stage, module_hash

Sites = Sequence[tuple[str, Site]]  # each after the path of its file
TREES_PER_SERVER = 150
CHARACTERS_PER_SERVER = 5_000_000


class _Job(NamedTuple):
    tree: CodeTree
    layout: Layout
    queries: list[Query]
    stage: Stage


def resolve(tree: CodeTree, sites: Sites) -> dict[Site, Resolution]:
    """Resolve calls, and any other names. A target that is an overload's signature becomes its implementation."""
    return resolve_many([(tree, sites)])[0]


def resolve_many(requests: Sequence[tuple[CodeTree, Sites]]) -> list[dict[Site, Resolution]]:
    """Resolve in many small trees that do not see each other. They share a server, and are cached one by one."""
    jobs = [_job(tree, sites) for tree, sites in requests]
    answers: list[Any] = [job.stage.load() if job.queries else [] for job in jobs]

    def size_of(number: int) -> int:
        return sum(map(len, jobs[number].tree.texts.values()))

    for language in dict.fromkeys(job.tree.language for job in jobs):
        missing = [n for n, job in enumerate(jobs) if answers[n] is None and job.tree.language is language]
        for batch in constrained_batches(missing, CHARACTERS_PER_SERVER, TREES_PER_SERVER, size_of, strict=False):
            placed = [(PlacedTree(f"tree-{n}", jobs[n].tree.texts, jobs[n].layout), jobs[n].queries) for n in batch]
            for n, answer in zip(batch, find_definitions(language.server, placed), strict=True):
                answers[n] = jobs[n].stage.store(answer)
    return [_interpret(tree, sites, answer) for (tree, sites), answer in zip(requests, answers, strict=True)]


def _job(tree: CodeTree, sites: Sites) -> _Job:
    server = tree.language.server
    layout = tree.language.lay_out(tree)
    queries = [Query(path, site.at, site.holder.at if site.holder else None) for path, site in sites]
    code = module_hash(definitions.__name__, type(server).__module__)
    options = [server.has_call_hierarchy, server.confirming_method, server.capabilities, server.initialization_options]
    key = [server.version(), code, options, tree.hash, asdict(layout), queries]
    return _Job(tree, layout, queries, Stage("definitions", key))


def _declarations(tree: CodeTree) -> dict[Place, Function | Class]:
    known: dict[Place, Function | Class] = {}
    for path, outline in tree.outlines.items():
        bodies = {function.qualname: function for function in outline.functions if not function.overload}
        known |= {Place(path, found.at): found for found in outline.classes}
        for function in outline.functions:
            target = bodies.get(function.qualname, function) if function.overload else function
            known[Place(path, function.at)] = known[Place(path, function.value_at)] = target
    return known


def _is_unresolved_import(tree: CodeTree, path: str, site: Site, places: Sequence[Place]) -> bool:
    """An import that does not resolve leads to itself, or nowhere. A local variable may have its name too."""
    imported = tree.outlines[path].imports.get(site.name)
    if site.is_attribute or imported is None or any(place.path != path for place in places):
        return False
    if not places or imported.at is None:
        return True
    data = tree.data[path]
    return all(line_start(data, place.offset) == line_start(data, imported.at) for place in places)


def _interpret(tree: CodeTree, sites: Sites, answers: Sequence[Sequence[tuple[str, int]]]) -> dict[Site, Resolution]:
    known = _declarations(tree)
    resolutions = {}
    for (path, site), answer in zip(sites, answers, strict=True):
        places = [Place(*place) for place in answer]
        inside = [place for place in places if place.path in tree.texts]
        targets = dict.fromkeys(known[place] for place in inside if place in known)
        unresolved = not targets and _is_unresolved_import(tree, path, site, places)
        resolutions[site] = Resolution(
            functions=tuple(target for target in targets if isinstance(target, Function)),
            classes=tuple(target for target in targets if isinstance(target, Class)),
            value=not unresolved and any(place not in known for place in inside),
            builtin=BUILTIN in places,
            library=LIBRARY in places,
            unresolved_import=unresolved,
            places=tuple(inside),
        )
    return resolutions


class OwnImports(TypedDict):
    resolved: int
    unresolved: list[str]  # each as `name from module in path`
    problems: list[str]  # with the configuration


def count_own_imports(trees: Sequence[CodeTree]) -> list[OwnImports]:
    requests = [(tree, import_sites(tree)) for tree in trees]
    counts = []
    for (tree, sites), resolutions in zip(requests, resolve_many(requests), strict=True):
        homes = _homes(tree)
        count = OwnImports(resolved=0, unresolved=[], problems=list(tree.language.lay_out(tree).problems))
        for path, site in sites:
            found, (module, name, _) = resolutions[site], tree.outlines[path].imports[site.name]
            if found.functions or found.classes or found.value:
                count["resolved"] += 1
            elif found.unresolved_import and _looks_own(module, homes[name] - {path}):
                count["unresolved"].append(f"{name} from {module} in {path}")
        counts.append(count)
    return counts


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
