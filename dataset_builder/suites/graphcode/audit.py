"""The checks of a GraphCode sample. They judge from syntax alone where a call goes, and ask no language server."""

import os.path
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, IntEnum
from typing import NamedTuple

from more_itertools import map_reduce

from dataset_builder.analysis.language import CodeTree
from dataset_builder.analysis.names import Aliases, Hierarchy, path_words
from dataset_builder.analysis.outline import Class, Function, Site
from dataset_builder.languages import builder_language_of
from dataset_builder.suites.suite import Tally
from lm_eval_longcode.datasets import Sample
from lm_eval_longcode.suites import KINDS


class Fit(IntEnum):
    NONE = 0
    INSIDE = 1  # The module is a package around the file, and may pass its names on.
    EXACT = 2


def submodule(module: str, name: str) -> str:
    if not name or "/" in module:
        return module
    return module + name if module.endswith(".") else f"{module}.{name}"


def best_fits(importer: str, modules: Sequence[str], candidates: Sequence[Function]) -> tuple[Fit, list[Function]]:
    """Return the best fit that any of the modules has, and the candidates that have it."""
    ranks = {}
    for candidate in candidates:
        fit = max(_fit(importer, module, candidate.path) for module in modules)
        # Of two files that fit exactly, as in two services with a package of one name, the nearer is meant.
        nearness = len(os.path.commonpath([importer, candidate.path])) if fit is Fit.EXACT else 0
        ranks[candidate] = (fit, nearness)
    best = max(ranks.values(), default=(Fit.NONE, 0))
    return best[0], [candidate for candidate, rank in ranks.items() if rank == best]


def _fit(importer: str, module: str, path: str) -> Fit:
    words = path_words(path)
    if module.startswith("."):
        wanted = path_words(_relative_target(importer, module))
        if words == wanted:
            return Fit.EXACT
        return Fit.INSIDE if words[: len(wanted)] == wanted else Fit.NONE
    wanted = path_words(re.sub(r"^[@~#$]\w*/", "", module))  # An alias or a scope is not a folder.
    shared = min(len(words), len(wanted))
    if shared and words[-shared:] == wanted[-shared:]:
        return Fit.EXACT
    return Fit.INSIDE if wanted and wanted[-1] in words else Fit.NONE


def _relative_target(importer: str, module: str) -> str:
    if "/" not in module:  # Python's spelling, such as `..a.b`
        dotted = module.lstrip(".")
        module = "../" * (len(module) - len(dotted) - 1) + dotted.replace(".", "/")
    return posixpath.normpath(posixpath.join(posixpath.dirname(importer), module))


_RECEIVER = re.compile(rb"(?<![\w$.)\]!?])([\w$.]+)[?!]?\.$")


class Destination(Enum):
    REACHES = "reaches"
    ELSEWHERE = "elsewhere"
    UNDECIDED = "undecided"  # It would take type inference to tell.


class SyntaxIndex:
    def __init__(self, tree: CodeTree) -> None:
        self.tree = tree
        self._rules = tree.language.calls
        self._hierarchy = Hierarchy(tree.outlines)
        self._aliases = Aliases(tree.outlines)
        self.named = map_reduce((f for f in tree.functions if not f.overload), lambda function: function.name)
        self._calls_of_name: dict[str, list[tuple[Function, Site]]] = {}
        self._calls_by: dict[Function, list[Site]] = {}
        for path, outline in tree.outlines.items():
            for site in outline.sites:
                if site.is_call and site.holder is not None:
                    self._calls_by.setdefault(site.holder, []).append(site)
                    for name in self._names_of(path, site):
                        self._calls_of_name.setdefault(name, []).append((site.holder, site))

    def callers(self, callee: Function) -> list[tuple[Function, Destination]]:
        """Return the function around each call of this function's name, and where that call goes."""
        calls = self._calls_of_name.get(callee.name, ())
        return [(caller, self._judge(caller, site, callee)) for caller, site in calls]

    def callees(self, caller: Function) -> list[tuple[Function, Destination]]:
        """Return each function whose name this one calls, and whether the call goes there."""
        return [
            (callee, self._judge(caller, site, callee))
            for site in self._calls_by.get(caller, ())
            for callee in self._namesakes(caller.path, site)
        ]

    def _names_of(self, path: str, site: Site) -> list[str]:
        """Any object may hold a module's exports, under the names that the module gave them."""
        return self._aliases.with_originals([site.name]) if site.is_attribute else self._aliases.names_of(path, site)

    def _namesakes(self, path: str, site: Site) -> list[Function]:
        return [function for name in self._names_of(path, site) for function in self.named.get(name, ())]

    def _judge(self, caller: Function, site: Site, callee: Function) -> Destination:
        if not site.is_attribute:
            return self._judge_bare_call(caller, site, callee)
        found = _RECEIVER.search(self.tree.data[caller.path][max(0, site.at - 100) : site.at])
        receiver = found[1].decode() if found else ""
        imported = self.tree.outlines[caller.path].imports.get(receiver.partition(".")[0])
        if callee.owner is not None and callee.name != site.name:
            return Destination.ELSEWHERE
        if callee.owner is not None:
            return self._judge_method_call(caller, receiver, callee, callee.owner)
        if imported is not None and ("." not in receiver or receiver == imported.module):
            modules = [imported.module, submodule(imported.module, imported.name)]
            return self._judge_import(caller.path, site, modules, callee, least=Fit.EXACT)
        is_own_method = receiver in self._rules.self_names and caller.owner is not None and callee.role == "plain"
        return Destination.ELSEWHERE if is_own_method else Destination.UNDECIDED

    def _judge_bare_call(self, caller: Function, site: Site, callee: Function) -> Destination:
        if callee.owner is not None:
            return Destination.ELSEWHERE
        imported = self.tree.outlines[caller.path].imports.get(site.name)
        visible = self._visible(caller, site.name)
        if visible and imported is None:
            if callee not in visible:
                return Destination.ELSEWHERE
            return Destination.REACHES if len(visible) == 1 else Destination.UNDECIDED
        if imported is None or visible:
            return Destination.UNDECIDED
        return self._judge_import(caller.path, site, [imported.module], callee, least=Fit.INSIDE)

    def _visible(self, caller: Function, name: str) -> list[Function]:
        """Return the functions of a name in the innermost scope around `caller` that has any."""
        in_file = [f for f in self.named.get(name, ()) if f.path == caller.path and not f.owner and f.role != "member"]
        scope: Function | None = caller
        while scope is not None and not any(function.parent is scope for function in in_file):
            scope = scope.parent
        return [function for function in in_file if function.parent is scope]

    def _judge_import(self, path: str, site: Site, modules: Sequence[str], callee: Function, least: Fit) -> Destination:
        if re.split(r"[./:]", modules[0])[0] in self._rules.standard_modules:
            return Destination.ELSEWHERE
        candidates = [f for f in self._namesakes(path, site) if not (f.owner or f.parent) and f.role != "member"]
        fit, best = best_fits(path, modules, candidates)
        if fit >= least and best == [callee] and callee.name == self.tree.outlines[path].original_name(site.name):
            return Destination.REACHES
        return Destination.ELSEWHERE if fit is Fit.EXACT and callee not in best else Destination.UNDECIDED

    def _judge_method_call(self, caller: Function, receiver: str, callee: Function, owner: Class) -> Destination:
        namesakes = self.named[callee.name]
        builtins = self._rules.builtin_methods
        may_be_builtin = builtins is None or callee.name in builtins
        if len(namesakes) == 1 and not may_be_builtin and callee.name not in self._hierarchy.named:
            return Destination.REACHES  # Nothing else that the project can see has the name.
        known = self._class_of(caller, receiver)
        if known is None:
            return Destination.UNDECIDED
        inherited = [function for function in namesakes if function.owner in self._hierarchy.ancestors[known]]
        if owner is known or inherited == [callee]:
            return Destination.REACHES
        if inherited and not self._hierarchy.share_a_subclass(known, owner):
            return Destination.ELSEWHERE
        return Destination.UNDECIDED

    def _class_of(self, caller: Function, receiver: str) -> Class | None:
        """Return the receiver's class if it is `self`, a class, or a variable that one annotation or call gives it."""
        if receiver in self._rules.self_names:
            return caller.owner
        if not receiver.isidentifier():
            return None
        name = receiver
        if name not in self._hierarchy.named:
            source = self.tree.data[caller.path][caller.start : caller.end].decode()
            bindings = re.findall(rf"(?<![\w.]){receiver}(?:: *(\w+) *[,)=\n]| *= *(?:new +)?(\w+)\(| *[:=])", source)
            name = "".join(bindings[0]) if len(bindings) == 1 else ""
        classes = self._hierarchy.named.get(self.tree.outlines[caller.path].original_name(name), [])
        return classes[0] if len(classes) == 1 else None


_last_index: list[SyntaxIndex] = []  # The samples of one tree are audited together.


class Edge(NamedTuple):
    near: Function  # the end that is nearer to the anchor
    far: Function
    verdict: Destination


def check_sample(sample: Sample, siblings: Sequence[Sample]) -> Iterator[str | Tally]:
    anchor = sample.anchor
    index = _index(sample.files, anchor.path)
    anchors = [f for f in index.named.get(anchor.name, ()) if f.path == anchor.path] if index else []
    if not index or not anchors or "".join(anchor.text.split()) not in "".join(sample.files[anchor.path].split()):
        yield f"the anchor {anchor.name} is not defined in {anchor.path}"
        return
    if both := set(sample.gold) & set(sample.neutral):
        yield f"{min(both)} is both gold and neutral"
    yield from _check_edges(sample, index, [f for f in anchors if f.qualname == anchor.qualname] or anchors)


def _index(files: Mapping[str, str], anchor_path: str) -> SyntaxIndex | None:
    language = builder_language_of(anchor_path)
    if language is None:
        return None
    if not _last_index or _last_index[0].tree.texts != files:
        _last_index[:] = [SyntaxIndex(CodeTree(language, files))]
    return _last_index[0]


def _check_edges(sample: Sample, index: SyntaxIndex, anchors: list[Function]) -> Iterator[str | Tally]:
    """Walk out from the anchor, hop by hop, and compare the calls that the syntax shows with the gold."""
    kind = KINDS[sample.entry.kind]
    neighbours = index.callers if kind.direction == "upstream" else index.callees
    # The gold functions of the hop before: those that it certainly holds, and those that it may hold.
    certain, possible = anchors, anchors
    for number, hop in enumerate(sample.hops[: kind.hops], 1):
        edges = [Edge(near, far, verdict) for near in possible for far, verdict in neighbours(near)]
        firm_edges = [edge for edge in edges if edge.near in certain]
        yield from _missing_edges(sample, firm_edges)

        linked = [edge.far for edge in edges if edge.verdict is not Destination.ELSEWHERE]
        possible = [f for f in dict.fromkeys(linked) if f.name in hop.names and f.path in hop.files]
        certain = [edge.far for edge in firm_edges if edge.verdict is Destination.REACHES and edge.far in possible]
        for name in hop.names:
            meant = [function for function in possible if function.name == name]
            if not any(function.path in hop.files for function in index.named.get(name, ())):
                yield f"the gold name {name} is not defined in the tree's hop_{number}_files"
            elif not meant:
                yield f"no call links the gold name {name} to the anchor at hop {number}"
            elif all(_is_interface_member(function, index) for function in meant):
                yield f"the gold name {name} is a member of an interface, and has no body"


def _missing_edges(sample: Sample, edges: Sequence[Edge]) -> Iterator[str | Tally]:
    verb = "calls" if KINDS[sample.entry.kind].direction == "upstream" else "is called by"
    verdicts = map_reduce(edges, lambda edge: (edge.far.name, edge.near.name), lambda edge: edge.verdict)
    for (name, known_name), found in verdicts.items():
        if name in sample.gold or name in sample.neutral:
            yield Tally("GraphCode calls by name that are gold or neutral")
        elif Destination.REACHES in found:
            yield f"{name} {verb} {known_name}, and is neither gold nor neutral"
        elif Destination.UNDECIDED in found:
            yield Tally("GraphCode calls by name that may go to a namesake or a builtin, which syntax cannot tell")
        else:
            yield Tally("GraphCode calls by name that are shown to go elsewhere")


def _is_interface_member(function: Function, index: SyntaxIndex) -> bool:
    bases = function.owner.bases if function.owner else []
    return function.stub and not index.tree.language.calls.structural_bases.isdisjoint(bases)
