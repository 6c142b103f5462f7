"""Replaces the names of a project's functions, by spelling, so that several share each new one."""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from dataset_builder.analysis.syntax import text_of, walk
from dataset_builder.ladder.code.bindings import is_name
from dataset_builder.ladder.code.corpus import LadderCorpus, path_words
from dataset_builder.ladder.code.parameters import ParameterFlow
from dataset_builder.ladder.code.pieces import SplitFile
from lm_eval_longcode.releases.ladder_format.rendering import WORD

NAMES_PER_NEW_NAME = 8
_CONSONANTS, _VOWELS = "bdfgklmnprstvz", "aeiou"


def name_pool(corpora: Sequence[LadderCorpus], rng: random.Random, size: int | None = None) -> list[str]:
    """Return pronounceable words that none of these projects uses. By default they are enough for any of them."""
    used = {
        word.decode()
        for corpus in corpora
        for text in corpus.tree.texts.values()
        for word in WORD.findall(text.encode())
    }
    needed = size or max(len(corpus.tree.functions) for corpus in corpora)
    pool: dict[str, None] = {}
    while len(pool) < needed:
        word = "".join(rng.choice(_CONSONANTS) + rng.choice(_VOWELS) for _ in range(3))
        if word not in used:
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


def replaceable_names(corpus: LadderCorpus) -> set[str]:
    """Return the function names of which every use is a definition, an import, or known to be of a function."""
    graph = corpus.calls.graph
    names = {spelling(function.name) for function in corpus.tree.functions}
    for function in corpus.tree.functions:
        # The language calls the first two by name, and a library may call a method of its subclass.
        if function.role in ("constructor", "special") or graph.extends_foreign(function):
            names.discard(spelling(function.name))
    names -= corpus.syntax.kept_names(corpus.tree)
    names -= {word for path in corpus.tree.texts for word in path_words(path)}
    for path, outline in corpus.tree.outlines.items():
        known = {function.at for function in outline.functions}
        for site in outline.sites:
            found = graph.resolutions.get(site)
            if found and found.functions and not (found.value or found.builtin or found.library):
                known.add(site.at)
        if path in corpus.files:
            names -= set(_other_uses(corpus, corpus.files[path], known))
    return names


def _other_uses(corpus: LadderCorpus, file: SplitFile, known: Collection[int]) -> Iterator[str]:
    """Yield the spelling of each variable, field, keyword and unresolved call, among others."""
    syntax = corpus.syntax
    stack = [(node, False) for node in file.root.children]
    while stack:
        node, in_import = stack.pop()
        if node.child_count:
            in_import = in_import or (node.type in syntax.imports and bool(syntax.import_statement(node)))
            stack += [(child, in_import) for child in node.children]
        elif node.type not in syntax.string_contents:
            is_function = is_name(node, syntax) and (in_import or node.start_byte in known)
            if not is_function:
                yield spelling(text_of(node))


def kept_words(corpus: LadderCorpus, file: SplitFile, names: Collection[str]) -> list[int]:
    """Return the offsets of the plain words in strings that only happen to be spelled like a function.

    A string that is just the name is renamed, as in `__all__`, and so is a name such as `load_rows` in a message.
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


def spelling(name: str) -> str:
    """Return the word that is replaced in a name. The `#` of a private member stays."""
    return name.lstrip("#")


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
    for path in corpus.files:
        yield _passed_on(corpus, path, namespaces)
    yield from _families(corpus)


def _passed_on(corpus: LadderCorpus, path: str, namespaces: dict[str, set[str]]) -> set[str]:
    """Return a file's names, with those that its wildcard imports bring in."""
    packages = corpus.tree.dialect.package_files
    reached, waiting = {path}, [path]
    while waiting:
        for piece in corpus.files[waiting.pop()].imports:
            if piece.import_statement and piece.import_statement.role == "wildcard":
                for other in corpus.files.keys() - reached:
                    *folders, stem = other.rpartition(".")[0].split("/")
                    module = folders[-1] if folders and stem in packages else stem
                    if path_words(f"{module}.") <= piece.words:
                        reached.add(other)
                        waiting.append(other)
    return set().union(*(namespaces[other] for other in reached))


def _families(corpus: LadderCorpus) -> Iterator[set[str]]:
    methods: defaultdict[str, set[str]] = defaultdict(set)
    for outline in corpus.tree.outlines.values():
        for function in outline.functions:
            if function.owner:
                methods[function.owner.name].add(spelling(function.name))
    family_of = {name: {name} for name in corpus.bases}
    for name, bases in corpus.bases.items():
        for base in bases:
            if base in family_of and family_of[base] is not family_of[name]:
                joined = family_of[base] | family_of[name]
                family_of |= dict.fromkeys(joined, joined)
    for family in {id(family): family for family in family_of.values()}.values():
        yield set().union(*(methods[name] for name in family))
