"""A tree's call graph. Firm edges make gold; soft ones, which static analysis cannot settle, make neutral.

The calls that the language makes have no site, and only types could tell where they go. They are implied: any
function may run any special method, and any property whose name it mentions. They make neutral too.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal

from dataset_builder.analysis import walk_hops
from dataset_builder.analysis.language import CodeTree, Targets
from dataset_builder.analysis.names import Aliases, Hierarchy, last_word
from dataset_builder.analysis.outline import Assignment, Class, Function, Site
from dataset_builder.analysis.resolver import Resolution, Sites, resolve, resolve_many

Direction = Literal["upstream", "downstream"]
Edges = defaultdict[Function, dict[Function, None]]  # the inner dicts are ordered sets
_NEVER_GOLD = ("constructor", "property", "special")
_ON_SELF = re.compile(rb"(?<![\w.])(self|cls|this)[?!]?\.$")
MAX_NEUTRAL_SHARE = 0.2  # of a tree's functions; past it, a wrong answer would too often cost nothing
MIN_NEUTRAL_LIMIT = 20  # functions, so that a small tree still gives questions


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
        self.outlines = tree.outlines
        self.rules = tree.language.calls
        self.functions = [f for outline in self.outlines.values() for f in outline.functions if not f.overload]
        self.strings = {string for outline in self.outlines.values() for string in outline.strings}
        self.hierarchy = Hierarchy(self.outlines)
        self.firm: dict[str, Edges] = {"downstream": defaultdict(dict), "upstream": defaultdict(dict)}
        self.soft: dict[str, Edges] = {"downstream": defaultdict(dict), "upstream": defaultdict(dict)}
        self.targets: dict[Site, Targets] = {}
        self.dynamic: set[Function] = {f for f in self.functions if f.misread}  # these call a value
        self.escaping: set[Function] = set()  # these are used as a value
        self.named: defaultdict[str, list[Function]] = defaultdict(list)
        self._members: defaultdict[Class | Function | None, list[Function]] = defaultdict(list)
        for function in self.functions:
            self.named[function.name].append(function)
            self._members[function.owner or function.parent].append(function)
        self._aliases = Aliases(self.outlines)
        self._assignments: defaultdict[str, list[tuple[str, Assignment]]] = defaultdict(list)
        for path, outline in self.outlines.items():
            for assignment in outline.assignments:
                self._assignments[assignment.name].append((path, assignment))
        self._values = functools.cache(self._find_values)
        self._implied = functools.cache(self._find_implied)

        self.resolutions = dict(resolve(tree, graph_sites(tree)) if resolved is None else resolved)
        find_targets = self.rules.find_targets(tree) if self.rules.find_targets else None
        for path, outline in self.outlines.items():
            for site in outline.sites:
                if site.is_call and site.holder is not None and not site.name:  # a call of an expression
                    self.resolutions[site] = Resolution(value=True)
                if site not in self.resolutions:
                    continue
                found = self.resolutions[site]
                if find_targets is not None:
                    self._add_targets(site, find_targets(site, found))
                elif not site.is_call:
                    self._add_targets(site, self._mentioned(path, site, found))
                elif site.holder is not None:
                    self._add_targets(site, self._called(site.holder, site, found))
        self._add_wrappers()

    @classmethod
    def of_many(cls, trees: Sequence[CodeTree]) -> list[CallGraph]:
        """Return the graphs of many small trees, which share a server."""
        resolved = resolve_many([(tree, graph_sites(tree)) for tree in trees])
        return [cls(tree, found) for tree, found in zip(trees, resolved, strict=True)]

    def within(self, anchor: Function, direction: Direction, hops: int) -> set[Function]:
        """Return the anchor, and all that written calls may link to it within so many hops."""
        return set(walk_hops([anchor], lambda near: self._neighbours(near, direction), hops))

    def within_any(self, anchor: Function, direction: Direction, hops: int) -> set[Function]:
        """As `within`, with the implied calls too."""
        everywhere = self.implicit if direction == "downstream" else self.functions
        is_followed = False  # The edges to or from `everywhere` are the same each time, so once is enough.

        def neighbours(near: Function) -> Iterator[Function]:
            nonlocal is_followed
            yield from self._neighbours(near, direction)
            if direction == "downstream":
                yield from self._implied(near)
            elif near in self._triggered:
                yield from (far for far in self.functions if near in self._implied(far))
            if not is_followed and (direction == "downstream" or near in self.implicit):
                is_followed = True
                yield from everywhere

        return set(walk_hops([anchor], neighbours, hops))

    def hides_calls(self, followed: Iterable[Function], direction: Direction) -> bool:
        """Whether one of these functions has callers, or callees, that no analysis can name."""
        if direction == "downstream":
            return not self.dynamic.isdisjoint(followed)
        return any(function in self.escaping or self._is_registered(function) for function in followed)

    def is_too_much(self, neutral: Collection[Function]) -> bool:
        """Whether a question with these neutral functions would forgive too many wrong answers."""
        ordinary = sum(function.role in ("plain", "member") and function not in self.implicit for function in neutral)
        return ordinary > max(MAX_NEUTRAL_SHARE * len(self.functions), MIN_NEUTRAL_LIMIT)

    def _is_registered(self, function: Function) -> bool:
        """Whether a decorator may have handed it on, or it could be looked up by a string."""
        name = function.name
        prefixes = [name[: n + 1] for n, letter in enumerate(name) if letter == "_" and n > 1]
        by_string = not self.strings.isdisjoint([name, *prefixes])
        return by_string or not self.rules.transparent_decorators.issuperset(function.decorators)

    def _neighbours(self, function: Function, direction: Direction) -> list[Function]:
        return [*self.firm[direction][function], *self.soft[direction][function]]

    @functools.cached_property
    def implicit(self) -> dict[Function, None]:
        """The functions that the language may call from anywhere, as an ordered set."""
        found = [function for function in self.functions if self.rules.is_implicit(function)]
        for name, assignments in self._assignments.items():
            if re.fullmatch(r"__\w+__|\[?Symbol\..*|toString|valueOf|toJSON", name):  # as in `__iter__ = walk`
                found += [function for assignment in assignments for function in self._values(*assignment).soft]
        return dict.fromkeys(found)

    @functools.cached_property
    def _triggers(self) -> dict[str, list[Function]]:
        """What may run where a word is written: a property, or what a class's body gives the attribute or the class."""
        found = defaultdict(list)
        for function in self.functions:
            if function.role == "property":
                found[function.name.lstrip("#")].append(function)
        for name, assignments in self._assignments.items():
            for path, assignment in assignments:
                if assignment.in_class_body and isinstance(assignment.target, Class):
                    for word in (name, assignment.target.name):
                        found[word] += self._values(path, assignment).soft
        for name, classes in self.hierarchy.named.items():
            found[f"raise {name}"] = self._constructors(classes)  # Python calls a class that is raised.
        return found

    @functools.cached_property
    def _triggered(self) -> set[Function]:
        return {function for functions in self._triggers.values() for function in functions}

    def _find_implied(self, caller: Function) -> set[Function]:
        source = self.tree.data[caller.path][caller.start : caller.end].decode()
        raised = [f"raise {name}" for name in re.findall(r"raise +(?:\w+\.)*(\w+)", source)]
        words = re.findall(r"[\w$]+", source) + raised
        return {function for word in set(words) for function in self._triggers.get(word, ())}

    def _link(self, caller: Function | None, callees: Iterable[Function], firm: bool = False) -> None:
        for callee in callees:
            holder = caller
            is_firm = firm and callee.role not in _NEVER_GOLD and not callee.stub
            while holder is not None:
                edges = self.firm if is_firm and holder.role not in _NEVER_GOLD else self.soft
                edges["downstream"][holder][callee] = edges["upstream"][callee][holder] = None
                # Whether a nested function's call is also a call by the outer one is a matter of view.
                holder = holder.parent
                is_firm = False

    def _add_targets(self, site: Site, targets: Targets) -> None:
        self.targets[site] = targets
        self._link(site.holder, targets.firm, firm=True)
        self._link(site.holder, targets.soft)
        if targets.dynamic and site.holder is not None:
            self.dynamic.add(site.holder)
        if not site.is_call:
            self.escaping.update(targets.soft)

    def _called(self, caller: Function, site: Site, found: Resolution) -> Targets:
        soft = self._stand_ins(caller.path, site, found)
        classes = list(found.classes)
        is_dynamic = False
        if site.name in self.rules.own_constructor_calls and not site.is_attribute:
            classes += self.hierarchy.descendants[caller.owner] if caller.owner else []
        elif not (found.functions or classes or found.outside):
            names = self._aliases.names_of(caller.path, site)
            classes = [namesake for name in names for namesake in self.hierarchy.named.get(name, ())]
            is_dynamic = self._calls_a_value(caller, site, found)
        if site.name in self.rules.inert_calls and not site.is_attribute:
            return Targets()
        # What a property returns, or what other code has put under the name, is called in its place.
        is_dynamic |= any(function.role == "property" for function in (*found.functions, *soft))
        for path, assignment in self._assignments.get(site.name, ()):
            if self._may_be_called(assignment, caller, site, found):
                soft += self._values(path, assignment).soft
                is_dynamic |= self._values(path, assignment).dynamic
        soft += self._constructors(classes)
        # In TypeScript the name of an alias resolves both to the variable and to what it holds.
        if found.value:
            return Targets((), [*found.functions, *soft], is_dynamic)
        return Targets(found.functions, soft, is_dynamic)

    def _constructors(self, classes: Iterable[Class]) -> list[Function]:
        ancestors = (ancestor for found in classes for ancestor in self.hierarchy.ancestors[found])
        return [f for ancestor in ancestors for f in self._members[ancestor] if f.role == "constructor"]

    def _is_on_self(self, caller: Function, site: Site) -> bool:
        return bool(_ON_SELF.search(self.tree.data[caller.path][max(0, site.at - 8) : site.at]))

    def _may_be_called(self, assignment: Assignment, caller: Function, site: Site, found: Resolution) -> bool:
        """Whether a call may run what was assigned to an attribute of its name."""
        target = assignment.target
        if not site.is_attribute:
            return target == "import" and bool(found.functions)
        if found.outside:
            return target != "literal" and self._is_on_self(caller, site)
        if not (found.functions or found.classes):
            return True
        if not isinstance(target, Class):
            return target != "literal"
        return any(f.owner and self.hierarchy.share_a_subclass(target, f.owner) for f in found.functions)

    def _find_values(self, path: str, assignment: Assignment) -> Targets:
        """Return the functions that an assigned value mentions. It is dynamic unless it is just one of them."""
        sites = [site for site in self.outlines[path].sites if site.at in assignment.value]
        soft = [f for site in sites for f in self._possibly_meant(path, site)]
        last = self.resolutions.get(max(sites, key=lambda site: site.at)) if assignment.is_name and sites else None
        is_known = last and not last.value and last.functions and all(f.role != "property" for f in last.functions)
        return Targets(soft=soft, dynamic=not is_known)

    def _possibly_meant(self, path: str, site: Site) -> list[Function]:
        found = self.resolutions.get(site, Resolution())
        is_variable = found.value and not found.functions and not site.is_attribute
        return [] if is_variable else [*found.functions, *self._stand_ins(path, site, found)]

    def _calls_a_value(self, caller: Function, site: Site, found: Resolution) -> bool:
        """Whether a call that resolved to no function could run one of any name."""
        if found.value:
            # A TypeScript method is often reached through an interface, which declares it as a value.
            return not (self.rules.interface_members_are_values and site.is_attribute and site.name in self.named)
        if not site.is_attribute:
            return not found.unresolved_import
        # A method that no class has was put there in some way that we do not see, unless a library's base has it.
        return site.name not in self.named and self._is_on_self(caller, site) and not self._extends_foreign(caller)

    def _mentioned(self, path: str, site: Site, found: Resolution) -> Targets:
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
                elif not found.value:  # It is more likely data, but may be the method, which is then handed on.
                    self.escaping.add(other)
        return Targets(soft=targets)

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
            return [f for f in methods if found.library or self._extends_foreign(f)]
        if found.classes and not found.functions:
            return []
        if not found.functions:
            by_any_name = [f for name in self._aliases.names_of(path, site) for f in self.named.get(name, ())]
            return [f for f in by_any_name if f.owner is None or not found.unresolved_import]
        if not site.is_attribute:  # one of several definitions, such as one for each platform
            places = {(target.path, target.qualname) for target in found.functions}
            return [f for f in namesakes if (f.path, f.qualname) in places]
        return [f for f in methods if any(self._may_replace(f, target) for target in found.functions)]

    def _extends_foreign(self, function: Function) -> bool:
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
            decorators = [f for name in function.decorators for f in self.named.get(name, ()) if not f.owner]
            inner = [wrapper for wrapper in walk_hops(decorators, self._members.__getitem__) if wrapper.parent]
            for edges in (self.firm, self.soft):
                for caller in list(edges["upstream"][function]):
                    self._link(caller, inner)
            for wrapper in inner:
                self._link(wrapper, [function])
