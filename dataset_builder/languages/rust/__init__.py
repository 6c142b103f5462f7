"""Rust, which rust-analyzer resolves: what a call surely runs or may run, and which files are a project's own code."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import cast

from dataset_builder.analysis.language import BuilderLanguage, CallRules, CodeTree, FileRules, Targets
from dataset_builder.analysis.outline import Resolution, Site
from dataset_builder.languages.rust.crates import MANIFEST, find_crates
from dataset_builder.languages.rust.ladder import RustLadder
from dataset_builder.languages.rust.outline import (
    RustClass,
    RustFunction,
    RustOutline,
    RustSite,
    is_test,
    parse,
    rust_outline,
)
from dataset_builder.languages.rust.server import RustServer, lay_out
from lm_eval_longcode.languages import rust

_DERIVED = ("clone", "default", "eq", "ne", "cmp", "partial_cmp", "hash", "fmt")  # what `#[derive]` writes


class TargetFinder:
    def __init__(self, tree: CodeTree) -> None:
        self._outlines = cast(dict[str, RustOutline], tree.outlines)
        self._named: defaultdict[str, list[RustFunction]] = defaultdict(list)
        self._macros: defaultdict[str, list[RustSite]] = defaultdict(list)
        self._originals: defaultdict[str, set[str]] = defaultdict(set)  # what `use a as b` may have made a name mean
        self._conditional_names: set[str] = set()
        self._traits: set[str] = set()
        for outline in self._outlines.values():
            for function in cast(list[RustFunction], outline.functions):
                if not function.is_closure:
                    self._named[function.name].append(function)
            for name, sites in outline.macros.items():
                self._macros[name] += sites
            for alias, original in outline.exported_as:
                self._originals[alias].add(original)
            self._conditional_names |= outline.conditional_imports
            self._traits.update(c.name for c in cast(list[RustClass], outline.classes) if c.is_trait)
        crates = find_crates(tree.texts, tree.config, tree.folder_name)
        self._conditional_files = {module.path for crate in crates for module in crate.modules if module.is_conditional}

    def __call__(self, site: Site, found: Resolution) -> Targets:
        assert isinstance(site, RustSite)
        if site.form == "macro":
            return Targets(soft=list(self._called_by_macro(site.name, set())))
        resolved = cast(tuple[RustFunction, ...], found.functions)
        if resolved:
            others = [other for function in resolved for other in self._alternatives(function)]
            is_sure = site.is_call and len(resolved) == 1 and not (others or resolved[0].trait or resolved[0].stub)
            return Targets(firm=resolved) if is_sure else Targets(soft=[*resolved, *others])
        if found.outside:
            # A method of a trait from outside, such as `next` on a generic type, may be one of the project's.
            return Targets(soft=[f for f in self._candidates(site) if f.trait and f.trait not in self._traits])
        if found.value:  # a closure that was passed in, or a function that a macro defines
            is_derived = site.form != "bare" and site.name in _DERIVED
            return Targets(dynamic=site.is_call and not is_derived)
        if found.classes:
            return Targets()
        return Targets(soft=[*self._candidates(site), *self._closures(site)])

    def _alternatives(self, function: RustFunction) -> Iterator[RustFunction]:
        """Yield what may run in a function's place: its trait's implementations, and its twins under `#[cfg]`."""
        owner = cast(RustClass | None, function.owner)
        trait = owner.name if owner and owner.is_trait else None
        for other in self._named.get(function.name, ()):
            if other is function or function.is_closure:
                continue
            is_implementation = trait in (other.trait, *self._originals.get(other.trait, ()))
            if is_implementation or self._are_twins(function, other):
                yield other

    def _are_twins(self, function: RustFunction, other: RustFunction) -> bool:
        if (function.owner is None) != (other.owner is None) or function.parent is not other.parent:
            return False
        if function.qualname == other.qualname:
            return self._is_conditional(function) and self._is_conditional(other)
        # Two types may stand behind one name, as with `#[cfg(unix)] use unix::Pipe as Channel`.
        return all(f.owner and f.owner.name in self._conditional_names for f in (function, other))

    def _is_conditional(self, function: RustFunction) -> bool:
        name = function.owner.name if function.owner else function.name
        return function.is_conditional or function.path in self._conditional_files or name in self._conditional_names

    def _called_by_macro(self, name: str, seen: set[str]) -> Iterator[RustFunction]:
        """Yield what the rules of a macro of the project may call. The server does not resolve names in rules."""
        for spelling in sorted({name, *self._originals.get(name, ())} - seen):
            seen.add(spelling)
            for site in self._macros.get(spelling, ()):
                yield from self._called_by_macro(site.name, seen) if site.form == "macro" else self._candidates(site)

    def _candidates(self, site: RustSite) -> list[RustFunction]:
        """Return the functions that a name which did not resolve may stand for."""
        names = {site.name} if site.form == "method" else {site.name, *self._originals.get(site.name, ())}
        return [f for name in sorted(names) for f in self._named.get(name, ()) if self._fits(site, f)]

    def _closures(self, site: RustSite) -> list[RustFunction]:
        if site.form != "bare" or site.holder is None:
            return []
        functions = cast(list[RustFunction], self._outlines[site.holder.path].functions)
        return [f for f in functions if f.name == site.name and f.parent in (site.holder, site.holder.parent)]

    def _fits(self, site: RustSite, function: RustFunction) -> bool:
        """Whether a call of this form could reach the function. Rust has no overloads and no default arguments."""
        if site.argument_count is not None:
            given = site.argument_count + 1 if site.form == "method" else site.argument_count
            if given != function.parameter_count and not function.stub:
                return False
        if site.form == "method":
            return function.has_self
        if site.form == "bare" or site.receiver[:1].islower():
            return function.owner is None or (site.form == "path" and bool(function.trait))
        if not site.receiver:
            return True
        if function.owner is None:
            return False
        if site.receiver == "Self" or re.fullmatch(r"[A-Z]\d?", site.receiver) or function.trait in self._traits:
            return True
        types = {site.receiver, *self._originals.get(site.receiver, ())}
        return function.owner.name in types or function.trait in types


_TEST_FILE = re.compile(r"(\w+_)?tests\.rs")


class RustFiles(FileRules):
    config_names = (MANIFEST,)
    has_src_layout = False  # A workspace's other crates stand beside its top `src`.

    def path_fault(self, path: str, in_package: bool) -> str | None:
        *folders, name = path.split("/")
        outer_folders = folders[: folders.index("src")] if "src" in folders else folders
        if "target" in outer_folders:
            return "generated"
        is_build_script = name == "build.rs" and "src" not in folders
        if {"benches", "fuzz_targets", "xtask"}.intersection(outer_folders) or is_build_script:
            return "example or tooling"
        return "test" if _TEST_FILE.fullmatch(name) else None

    def test_files(self, texts: Mapping[str, str]) -> set[str]:
        used = {module.path for crate in find_crates(texts, {}) for module in crate.modules if not module.is_test}
        marked = [path for path in used if "#![cfg(" in texts[path]]
        return (texts.keys() - used) | {path for path in marked if is_test(parse(path, texts[path].encode()), [])}


_STANDARD = {"new", "clone", "drop", "fmt", "from", "into", "iter", "len", "is_empty", "map", "next", "push", "insert"}

RUST = BuilderLanguage(
    name="rust",
    dialects=(rust.RUST,),
    parse=parse,
    outline=rust_outline,
    files=RustFiles(),
    server=RustServer(),
    lay_out=lay_out,
    ladder=RustLadder(),
    calls=CallRules(
        builtin_names=frozenset(_STANDARD),
        is_implicit=lambda f: f.role == "special" and f.owner is not None,
        find_targets=TargetFinder,
    ),
)
