"""Replaces the names of a project's functions, everywhere or nowhere, so that several share each new one."""

import math
import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from dataset_builder.analysis import walk_hops
from dataset_builder.analysis.language import CodeTree
from dataset_builder.analysis.outline import DEFAULT_EXPORT, text_of, walk
from dataset_builder.analysis.resolver import import_sites, resolve
from dataset_builder.excerpts.calls import ParameterFlow, is_name
from dataset_builder.excerpts.corpus import LadderCorpus, SplitFile, path_words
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
    syntax = tree.language.ladder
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


NAMES_PER_NEW_NAME = 8
_CONSONANTS = "bdfgklmnprstvz"
_VOWELS = "aeiou"


def name_pool(corpora: Sequence[LadderCorpus], rng: random.Random, size: int | None = None) -> list[str]:
    """Return pronounceable words that none of these projects uses. By default they are enough for any of them."""
    used = {word for corpus in corpora for data in corpus.tree.data.values() for word in WORD.findall(data)}
    needed = size or max(len(corpus.tree.functions) for corpus in corpora)
    pool: dict[str, None] = {}
    while len(pool) < needed:
        word = "".join(rng.choice(_CONSONANTS) + rng.choice(_VOWELS) for _ in range(3))
        if word.encode() not in used:
            pool[word] = None
    return list(pool)


def new_names(corpus: LadderCorpus, pool: Sequence[str], rng: random.Random) -> dict[str, str]:
    """Colour the names greedily. Those that meet get different colours, and a colour is a word of the pool."""
    names = sorted(replaceable_names(corpus))
    rng.shuffle(names)
    groups_of: defaultdict[str, list[set[str]]] = defaultdict(list)
    for group in _meeting_names(corpus):
        group &= set(names)
        for name in group:
            groups_of[name].append(group)
    usual = range(math.ceil(len(names) / NAMES_PER_NEW_NAME))
    parameters = _parameter_names(corpus)
    colours: dict[str, int] = {}
    members: defaultdict[int, list[str]] = defaultdict(list)
    for name in sorted(names, key=lambda name: -max(map(len, groups_of[name]), default=0)):
        taken = {colours[other] for group in groups_of[name] for other in group if other in colours}
        free = [colour for colour in usual if colour not in taken]
        if free:
            colours[name] = min(free, key=lambda colour: _unlikeness(name, members[colour], parameters))
        else:  # A large class needs more colours than the usual ones.
            colours[name] = next(colour for colour in range(len(pool)) if colour not in taken)
        members[colours[name]].append(name)
    return {name: pool[colour] for name, colour in sorted(colours.items())}


def _parameter_names(corpus: LadderCorpus) -> dict[str, set[str]]:
    flow = ParameterFlow(corpus.calls)
    found = defaultdict(set)
    for function in corpus.calls.ordinary:
        found[spelling(function.name)].update(flow.parameter_names(function))
    return found


def _unlikeness(name: str, others: Sequence[str], parameters: Mapping[str, set[str]]) -> tuple[bool, int, int]:
    """Rank a colour for a name. Namesakes should have like parameters, or those would tell them apart."""
    shared = sum(len(parameters[name] & parameters[other]) for other in others)
    return len(others) >= NAMES_PER_NEW_NAME, -shared, len(others)


def kept_words(corpus: LadderCorpus, file: SplitFile, names: Collection[str]) -> list[int]:
    """Return the offsets of the plain words in strings that only happen to be spelled like a function.

    A name in a list of exports is renamed, and so is a name such as `load_rows` in a message.
    """
    kept = set()
    for node in walk(file.root):
        if node.type not in corpus.syntax.string_contents:
            continue
        code = [range(child.start_byte, child.end_byte) for child in node.named_children if child.named_child_count]
        for word in WORD.finditer(file.data, node.start_byte, node.end_byte):
            is_plain = word[0].isalpha() and word[0].islower()
            is_whole = word.span() == (node.start_byte, node.end_byte)
            if is_plain and not is_whole and word[0].decode() in names and not any(word.start() in c for c in code):
                kept.add(word.start())
    return sorted(kept)


def _meeting_names(corpus: LadderCorpus) -> Iterator[set[str]]:
    """Yield each set of names that must stay apart: those of a file's namespace, and those of a class family."""
    namespaces = {}
    for path, outline in corpus.tree.outlines.items():
        defined = {function.name for function in outline.functions if function.owner is None}
        used = {site.name for site in outline.sites if not site.is_attribute}
        imported = (
            {word for piece in corpus.files[path].imports for word in piece.words} if path in corpus.files else set()
        )
        namespaces[path] = {spelling(name) for name in (*defined, *used, *imported)}
    yield from namespaces.values()
    sources = {path: list(_wildcard_sources(corpus, path)) for path in corpus.files}
    for path in corpus.files:
        yield {name for other in walk_hops([path], sources.__getitem__) for name in namespaces[other]}
    yield from _families(corpus)


def _wildcard_sources(corpus: LadderCorpus, path: str) -> Iterator[str]:
    """Yield the files whose names a file's wildcard imports bring in."""
    for piece in corpus.files[path].imports:
        if piece.import_statement and piece.import_statement.role == "wildcard":
            for other in corpus.files:
                *folders, stem = other.rpartition(".")[0].split("/")
                module = folders[-1] if folders and stem in corpus.tree.dialect.package_files else stem
                if path_words(f"{module}.") <= piece.words:
                    yield other


def _families(corpus: LadderCorpus) -> Iterator[set[str]]:
    methods: defaultdict[str, set[str]] = defaultdict(set)
    for function in corpus.tree.functions:
        if function.owner:
            methods[function.owner.name].add(spelling(function.name))
    relatives = {name: corpus.bases.keys() & bases for name, bases in corpus.bases.items()}
    for name, bases in corpus.bases.items():
        for base in corpus.bases.keys() & bases:
            relatives[base].add(name)
    for family in {frozenset(walk_hops([name], relatives.__getitem__)) for name in relatives}:
        yield set().union(*(methods[name] for name in family))
