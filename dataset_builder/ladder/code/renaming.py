"""Replaces the names of a project's functions, by spelling, so that several share each new one."""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from dataset_builder.analysis.syntax import walk
from dataset_builder.ladder.code.corpus import LadderCorpus, path_words
from dataset_builder.ladder.code.parameters import ParameterFlow
from dataset_builder.ladder.code.pieces import SplitFile
from dataset_builder.ladder.code.replaceable import replaceable_names, spelling
from lm_eval_longcode.suites.codeladder.rendering import WORD

NAMES_PER_NEW_NAME = 8
_CONSONANTS = "bdfgklmnprstvz"
_VOWELS = "aeiou"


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
    for path in corpus.files:
        yield _passed_on(corpus, path, namespaces)
    yield from _families(corpus)


def _passed_on(corpus: LadderCorpus, path: str, namespaces: dict[str, set[str]]) -> set[str]:
    """Return a file's names, with those that its wildcard imports bring in."""
    packages = corpus.tree.dialect.package_files
    reached = {path}
    waiting = [path]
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
