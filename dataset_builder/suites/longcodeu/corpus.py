"""One Python project, analysed for the code tasks: its functions, its anchors and what they call."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from dataset_builder.analysis.graph import CallGraph
from dataset_builder.analysis.language import CodeTree
from dataset_builder.analysis.outline import Function, Site
from dataset_builder.analysis.resolver import Resolution, resolve
from dataset_builder.caching import TokenCounter
from dataset_builder.languages.python.layout import import_graph
from dataset_builder.languages.python.units import File, Unit, read_files
from dataset_builder.sources.selection import Project
from lm_eval_longcode.core.layout import SEPARATOR, file_block

MIN_DOCSTRING_WORDS = 6


class Corpus:
    def __init__(self, project: Project, count: TokenCounter) -> None:
        self.project = project
        self.name = project.source.name
        self._count = count
        self.tree = project.code["python"]
        self.files = read_files(self.tree)
        self.units = [unit for file in self.files.values() for unit in file.units]
        self.neighbours = import_graph(self.tree)
        self.dropped: Counter[str] = Counter()
        self.anchors: list[Unit] = []  # the functions that may be cut out and asked about
        for unit in self.units:
            if fault := _anchor_fault(unit):
                self.dropped[fault] += 1
            else:
                self.anchors.append(unit)
        self.tokens = functools.cache(self._tokens)

    @functools.cached_property
    def callees(self) -> dict[Unit, AnchorCalls]:
        return find_callees(self.tree, self.units, self.anchors)

    def total_tokens(self, files: Iterable[File]) -> int:
        return sum(map(self.tokens, files))

    def _tokens(self, file: File) -> int:
        return self._count(SEPARATOR + file_block(file.path, file.text))


def _anchor_fault(unit: Unit) -> str | None:
    function = unit.function
    if unit.file.outline.misread:
        return "file that the grammar misreads"
    if unit.trivial:
        return "trivial function"
    if unit.duplicate:
        return "duplicate function"
    if function.role != "plain":
        return "constructor, property or dunder"
    if function.doc is None or len(unit.file.data[slice(*function.doc)].split()) < MIN_DOCSTRING_WORDS:
        return "no docstring, or a very short one"
    return None


@dataclass
class AnchorCalls:
    direct: list[Unit] = field(default_factory=list)  # called by their own name, and resolved to them alone
    unsure: set[str] = field(default_factory=set)  # any function of such a name may be one that runs
    elsewhere: set[str] = field(default_factory=set)  # every call of such a name leaves the project
    possible: set[Function] = field(default_factory=set)  # by the call graph, with the calls that the language makes

    def may_run(self, unit: Unit) -> bool:
        owner = unit.function.owner
        # A class that is only mentioned may be constructed by whatever it is handed to.
        is_constructed = unit.function.role == "constructor" and owner is not None and owner.name in self.unsure
        return unit.name in self.unsure or unit.function in self.possible or is_constructed


def find_callees(tree: CodeTree, units: Sequence[Unit], anchors: Sequence[Unit]) -> dict[Unit, AnchorCalls]:
    """Return the callees of the anchors that call two or more names which the project defines.

    One that calls an attribute which could hold any function has no fair answer, and is left out.
    """
    unit_of = {unit.function: unit for unit in units}
    names = {unit.name for unit in units}
    sites = _sites_by_outermost_function(tree)
    asked: dict[Unit, list[Site]] = {}
    for anchor in anchors:
        calls = [site for site in sites[anchor.function] if site.is_call and site.name]
        if len({site.name for site in calls} & names) >= 2:
            asked[anchor] = calls
    graph = CallGraph(
        tree, resolve(tree, [(anchor.file.path, site) for anchor, calls in asked.items() for site in calls])
    )
    return {
        anchor: _callees(anchor, sites[anchor.function], graph, unit_of)
        for anchor, calls in asked.items()
        if not any(site.is_attribute and graph.targets[site].dynamic for site in calls)
    }


def _sites_by_outermost_function(tree: CodeTree) -> defaultdict[Function | None, list[Site]]:
    sites = defaultdict(list)
    for outline in tree.outlines.values():
        for site in outline.sites:
            holder = site.holder
            while holder is not None and holder.parent is not None:
                holder = holder.parent
            sites[holder].append(site)
    return sites


def _callees(anchor: Unit, sites: Sequence[Site], graph: CallGraph, unit_of: Mapping[Function, Unit]) -> AnchorCalls:
    callees = AnchorCalls(unsure=set(anchor.function.decorators))
    for site in sites:
        resolution = graph.resolutions.get(site, Resolution())
        if resolution.outside:
            callees.elsewhere.add(site.name)
            continue
        callees.unsure |= {site.name, anchor.file.outline.original_name(site.name)}
        if site.in_lambda or site.holder is not anchor.function or resolution.value or len(resolution.functions) != 1:
            continue
        (target,) = resolution.functions
        if target in unit_of and target.role == "plain" and not target.stub and target.name == site.name:
            unit = unit_of[target]
            if unit is not anchor and unit not in callees.direct:
                callees.direct.append(unit)
    callees.elsewhere -= callees.unsure
    callees.possible = graph.within_any(anchor.function, "downstream", 1)
    return callees
