"""A tree's call graph. Firm edges make gold; soft ones, which static analysis cannot settle, make neutral."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from dataset_builder.analysis.language import CodeTree, Targets
from dataset_builder.analysis.names import Aliases, Hierarchy, last_word
from dataset_builder.analysis.outline import Class, Function, Site
from dataset_builder.analysis.resolver import Resolution, Sites, resolve, resolve_many

Edges = defaultdict[Function, dict[Function, None]]  # the inner dicts are ordered sets
_IMPLICIT = ("constructor", "property", "special")


def graph_sites(tree: CodeTree) -> Sites:
    """Return the sites that a call graph resolves: calls inside functions, and mentions that may be of a function."""
    aliases = Aliases(tree.outlines)
    defined = {function.name for outline in tree.outlines.values() for function in outline.functions}
    sites = []
    for path, outline in tree.outlines.items():
        for site in outline.sites:
            if site.is_call:
                is_wanted = site.holder is not None and site.name != ""
            else:
                is_wanted = not defined.isdisjoint(aliases.names_of(path, site))
            if is_wanted:
                sites.append((path, site))
    return sites


class CallGraph:
    def __init__(self, tree: CodeTree, resolved: Mapping[Site, Resolution] | None = None) -> None:
        """`resolved` is what `resolve` gave for `graph_sites(tree)`, if that is known already."""
        self.tree = tree
        self.texts = tree.texts
        self.outlines = tree.outlines
        self.rules = tree.language.calls
        self.functions = [f for outline in self.outlines.values() for f in outline.functions if not f.overload]
        self.strings = {string for outline in self.outlines.values() for string in outline.strings}
        self.hierarchy = Hierarchy(self.outlines)
        self.firm: dict[str, Edges] = {"downstream": defaultdict(dict), "upstream": defaultdict(dict)}
        self.soft: dict[str, Edges] = {"downstream": defaultdict(dict), "upstream": defaultdict(dict)}
        self.dynamic: set[Function] = {f for f in self.functions if f.misread}  # these call a value
        self.escaping: set[Function] = set()  # these are used as a value
        self.named: defaultdict[str, list[Function]] = defaultdict(list)
        self._members: defaultdict[Class | Function | None, list[Function]] = defaultdict(list)
        for function in self.functions:
            self.named[function.name].append(function)
            self._members[function.owner or function.parent].append(function)
        self._aliases = Aliases(self.outlines)

        self.resolutions = dict(resolve(tree, graph_sites(tree)) if resolved is None else resolved)
        find_targets = self.rules.find_targets(tree) if self.rules.find_targets else None
        for path, outline in self.outlines.items():
            for site in outline.sites:
                if site.is_call and site.holder is not None and not site.name:  # a call of an expression
                    self.resolutions[site] = Resolution(value=True)
                if site not in self.resolutions:
                    continue
                if find_targets is not None:
                    self._add_targets(site, find_targets(site, self.resolutions[site]))
                elif not site.is_call:
                    self._add_mention(path, site, self.resolutions[site])
                elif site.holder is not None:
                    self._add_call(site.holder, site, self.resolutions[site])
        self._add_wrappers()

    @classmethod
    def of_many(cls, trees: Sequence[CodeTree]) -> list[CallGraph]:
        """Return the graphs of many small trees, which share a server."""
        resolved = resolve_many([(tree, graph_sites(tree)) for tree in trees])
        return [cls(tree, found) for tree, found in zip(trees, resolved, strict=True)]

    def _link(self, caller: Function | None, callees: Iterable[Function], firm: bool = False) -> None:
        for callee in callees:
            holder = caller
            is_firm = firm and callee.role not in _IMPLICIT and not callee.stub
            while holder is not None:
                edges = self.firm if is_firm and holder.role not in _IMPLICIT else self.soft
                edges["downstream"][holder][callee] = edges["upstream"][callee][holder] = None
                # Whether a nested function's call is also a call by the outer one is a matter of view.
                holder = holder.parent
                is_firm = False

    def _add_targets(self, site: Site, targets: Targets) -> None:
        self._link(site.holder, targets.firm, firm=True)
        self._link(site.holder, targets.soft)
        if targets.dynamic and site.holder is not None:
            self.dynamic.add(site.holder)
        if not site.is_call:
            self.escaping.update(targets.soft)

    def _add_call(self, caller: Function, site: Site, found: Resolution) -> None:
        # In TypeScript the name of an alias resolves both to the variable and to what it holds.
        self._link(caller, found.functions, firm=not found.value)
        self._link(caller, self._stand_ins(caller.path, site, found))
        if site.name in self.rules.inert_calls and not site.is_attribute:
            return
        classes = list(found.classes)
        if site.name in self.rules.own_constructor_calls and not site.is_attribute:
            if caller.owner:
                classes += self.hierarchy.descendants[caller.owner]
        elif not found.functions and not classes and not found.outside:
            names = self._aliases.names_of(caller.path, site)
            classes = [namesake for name in names for namesake in self.hierarchy.named.get(name, ())]
            if self._calls_a_value(site, found):
                self.dynamic.add(caller)
        for constructed in classes:
            for ancestor in self.hierarchy.ancestors[constructed]:
                self._link(caller, [f for f in self._members[ancestor] if f.role == "constructor"])

    def _calls_a_value(self, site: Site, found: Resolution) -> bool:
        """Whether a call that resolved to no function could run one of any name."""
        if not found.value:
            return not site.is_attribute and not found.unresolved_import
        # A TypeScript method is often reached through an interface, which declares it as a value.
        return not (self.rules.interface_members_are_values and site.is_attribute and site.name in self.named)

    def _add_mention(self, path: str, site: Site, found: Resolution) -> None:
        targets = list(found.functions)
        # A member of a module that does not resolve leads to the import, or nowhere.
        stays_in_file = all(other == path for other, _ in found.places)
        through_import = site.receiver in self.outlines[path].imports and stays_in_file
        if found.unresolved_import or (found.library and not site.is_attribute):
            targets += self._stand_ins(path, site, found)
        elif site.is_attribute and not found.outside:
            for other in self._stand_ins(path, site, found):
                if found.functions or other.role == "property" or (through_import and other.owner is None):
                    targets.append(other)
        self._link(site.holder, targets)
        self.escaping.update(targets)

    def _stand_ins(self, path: str, site: Site, found: Resolution) -> list[Function]:
        """Return the other functions of the called name that may be the one that runs."""
        namesakes = [f for f in self.named.get(site.name, ()) if f not in found.functions]
        methods = [f for f in namesakes if f.owner or f.role == "member"]
        if found.outside and not site.is_attribute:
            # The server ships stubs of well-known libraries, and the tree may be one of those.
            imported = self.outlines[path].imports.get(site.name)
            originals = self.named.get(imported.name, ()) if imported else ()
            return [
                f for f in originals if imported and not f.owner and last_word(f.path) == last_word(imported.module)
            ]
        if found.outside:
            # A library's interface may be met by any class; a builtin type only by its subclasses.
            return [f for f in methods if found.library or self.extends_foreign(f)]
        if found.classes and not found.functions:
            return []
        if not found.functions:
            by_any_name = [f for name in self._aliases.names_of(path, site) for f in self.named.get(name, ())]
            return [f for f in by_any_name if f.owner is None or not found.unresolved_import]
        if not site.is_attribute:  # one of several definitions, such as one for each platform
            places = {(target.path, target.qualname) for target in found.functions}
            return [f for f in namesakes if (f.path, f.qualname) in places]
        return [f for f in methods if any(self._may_replace(f, target) for target in found.functions)]

    def extends_foreign(self, function: Function) -> bool:
        """Whether a method's class inherits from one outside the tree, whose method it may override."""
        if function.owner is None:
            return False
        return bool(self.hierarchy.foreign_bases(function.owner) - self.rules.empty_bases)

    def _may_replace(self, other: Function, target: Function) -> bool:
        """Whether a call that resolves to the method `target` may run `other`."""
        if target.owner is None or other.owner is None:
            return target.owner is not None or target.role == "member"
        if self.rules.structural_bases.intersection(target.owner.bases + other.owner.bases):
            return True
        return self.hierarchy.share_a_subclass(target.owner, other.owner)

    def _add_wrappers(self) -> None:
        """Calling a decorated function runs the decorator's inner functions first."""
        for function in self.functions:
            wrappers = [f for name in function.decorators for f in self.named.get(name, ()) if not f.owner]
            for wrapper in wrappers:  # The list grows while it is read.
                wrappers += self._members[wrapper]
            inner = [wrapper for wrapper in wrappers if wrapper.parent]
            for edges in (self.firm, self.soft):
                for caller in list(edges["upstream"][function]):
                    self._link(caller, inner)
            for wrapper in inner:
                self._link(wrapper, [function])
