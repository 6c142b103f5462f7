"""Decides which names of a project's functions may be replaced. A name is replaced everywhere, or nowhere."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dataset_builder.analysis.language import CodeTree
from dataset_builder.analysis.outline import DEFAULT_EXPORT
from dataset_builder.analysis.own_imports import import_sites
from dataset_builder.analysis.resolver import resolve
from dataset_builder.analysis.syntax import text_of
from dataset_builder.ladder.code.bindings import is_name
from dataset_builder.ladder.code.cleaning import syntax_of
from dataset_builder.ladder.code.corpus import LadderCorpus, path_words
from dataset_builder.ladder.code.pieces import SplitFile
from lm_eval_longcode.suites.codeladder.rendering import WORD


def spelling(name: str) -> str:
    """Return the word that is replaced in a name. The `#` of a private member stays."""
    return name.lstrip("#")


def replaceable_names(corpus: LadderCorpus) -> set[str]:
    """Return the function names of which every use is known to mean a function of the project."""
    names = {spelling(function.name) for function in corpus.tree.functions}
    names -= foreign_names(names, corpus.tree, corpus.tree.texts)
    names -= corpus.syntax.kept_names(corpus.tree)
    names -= {word for path in corpus.tree.texts for word in path_words(path)}
    names -= set(_called_from_outside(corpus))
    names -= set(_unsafe_imports(corpus.original))
    for file in corpus.files.values():
        names -= set(_other_uses(corpus, file))
    return names


def foreign_names(names: Iterable[str], tree: CodeTree, paths: Iterable[str]) -> set[str]:
    """Return those of the names that, by syntax alone, belong to a library, a module or a hook.

    `paths` are all the project's files. The audit passes a `tree` that holds only some of them.
    """
    syntax = syntax_of(tree.language)
    own_words = {word for path in paths for word in path_words(path)}
    foreign = set()
    for module, name in syntax.imported_names(tree):
        words = [word.decode() for word in WORD.findall(module.encode())]
        foreign.update(words)
        is_standard = bool(words) and words[0] in tree.language.calls.standard_modules
        if not syntax.own_module.match(module) and (is_standard or own_words.isdisjoint(words)):
            foreign.add(name)
    return {name for name in names if name in foreign or syntax.hooks.fullmatch(name)}


def _called_from_outside(corpus: LadderCorpus) -> Iterator[str]:
    """The language calls some functions by name. A library may call any method that its class's subclass has."""
    graph = corpus.calls.graph
    for function in corpus.tree.functions:
        subclasses = graph.hierarchy.descendants[function.owner] if function.owner else []
        if not corpus.syntax.inherits_methods:
            subclasses = [found for found in subclasses if found is function.owner]
        foreign_bases = {base for subclass in subclasses for base in graph.hierarchy.foreign_bases(subclass)}
        if function.role in ("constructor", "special") or foreign_bases - graph.rules.empty_bases:
            yield spelling(function.name)


def _unsafe_imports(tree: CodeTree) -> Iterator[str]:
    """Yield each name whose import leads to no function of the project, or whose alias could give it away."""
    sites = import_sites(tree)
    resolutions = resolve(tree, sites)
    for path, site in sites:
        name = tree.outlines[path].imports[site.name].name
        if name != site.name or not resolutions[site].functions:
            yield name
    # A method cannot be imported, so an import of its name is of something else.
    importable = {function.name for function in tree.functions if function.qualname == function.name}
    for outline in tree.outlines.values():
        yield from (found.name for found in outline.imports.values() if found.name not in importable)
        yield from (original for alias, original in outline.exported_as if alias != DEFAULT_EXPORT)


def _other_uses(corpus: LadderCorpus, file: SplitFile) -> Iterator[str]:
    """Yield the spelling of each variable, field, keyword, unresolved call and whole string, among others."""
    syntax = corpus.syntax
    outline = corpus.tree.outlines[file.path]
    known = {function.at for function in outline.functions}
    for site in outline.sites:
        found = corpus.calls.graph.resolutions.get(site)
        if found and found.functions and not (found.value or found.builtin or found.library):
            known.add(site.at)
    stack = [(node, False) for node in file.root.children]
    while stack:
        node, in_import = stack.pop()
        if node.child_count:
            in_import = in_import or (node.type in syntax.imports and bool(syntax.import_statement(node)))
            stack += [(child, in_import) for child in node.children]
        elif node.type in syntax.string_contents:
            if syntax.export_lists.isdisjoint(file.piece_at(node.start_byte).words):
                yield text_of(node)
        elif not (is_name(node, syntax) and (in_import or node.start_byte in known)):
            yield spelling(text_of(node))
