"""Where a call goes, judged from syntax alone. The audit uses it as a second opinion on the language servers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import Enum

from dataset_builder.analysis.hierarchy import Hierarchy
from dataset_builder.analysis.language import CodeTree
from dataset_builder.analysis.names import Aliases
from dataset_builder.analysis.outline import Class, Function, Site
from dataset_builder.graphcode.module_fit import Fit, best_fits, submodule

_RECEIVER = re.compile(rb"(?<![\w$.)\]!?])([\w$.]+)[?!]?\.$")


class Destination(Enum):
    REACHES = "reaches"
    ELSEWHERE = "elsewhere"
    UNDECIDED = "undecided"  # It would take type inference to tell.


class SyntaxIndex:
    def __init__(self, tree: CodeTree) -> None:
        self.tree = tree
        self._rules = tree.language.calls
        self._data = {path: text.encode() for path, text in tree.texts.items()}
        self._hierarchy = Hierarchy(tree.outlines)
        self._aliases = Aliases(tree.outlines)
        self.named: dict[str, list[Function]] = {}
        self._calls_of_name: dict[str, list[tuple[Function, Site]]] = {}
        self._calls_by: dict[Function, list[Site]] = {}
        for path, outline in tree.outlines.items():
            for function in outline.functions:
                if not function.overload:
                    self.named.setdefault(function.name, []).append(function)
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
        found = _RECEIVER.search(self._data[caller.path][max(0, site.at - 100) : site.at])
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
            source = self._data[caller.path][caller.start : caller.end].decode()
            bindings = re.findall(rf"(?<![\w.]){receiver}(?:: *(\w+) *[,)=\n]| *= *(?:new +)?(\w+)\(| *[:=])", source)
            name = "".join(bindings[0]) if len(bindings) == 1 else ""
        classes = self._hierarchy.named.get(self.tree.outlines[caller.path].original_name(name), [])
        return classes[0] if len(classes) == 1 else None
