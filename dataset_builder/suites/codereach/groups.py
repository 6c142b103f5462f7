"""Chooses each task's groups, and gives each its fresh names, its twin and its row."""

import functools
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from more_itertools import map_reduce

from dataset_builder.caching import TokenCounter
from dataset_builder.excerpts import ProjectTable, ShownProject
from dataset_builder.excerpts.corpus import Piece, SplitFile, runs_of
from dataset_builder.settings import Settings
from dataset_builder.suites.choosing import whose_turn
from dataset_builder.suites.codereach.probes import (
    FILE_HEADER,
    CodeSpan,
    GroupFunction,
    ProbeKind,
    find_definitions_in,
    single_spaced,
)
from lm_eval_longcode.core.layout import SEPARATOR
from lm_eval_longcode.suites.codeladder.rendering import WORD
from lm_eval_longcode.suites.codereach.rendering import GroupRow, GroupTexts, MemberRow, Stretch, render_group
from lm_eval_longcode.suites.codereach.suite import PROBES, SPELLINGS, plain_file

GROUP_SIZE = 12
MOST_OF_A_FILE = 8  # functions in one group
ADVANCE = 150  # tokens that a group's first functions may borrow from its last
_SOME_NAME = "bakilo"  # takes as many tokens as a fresh name does


class Member(NamedTuple):
    definition: GroupFunction
    probe: CodeSpan


@dataclass(eq=False)
class Group:
    kind: ProbeKind
    project: ShownProject
    members: list[Member]

    @property
    def pieces(self) -> set[Piece]:
        return {piece for member in self.members for piece in member.definition.pieces}


class GroupChooser:
    """No function serves twice, as a definition or as a caller, and nor does a copy of one."""

    def __init__(
        self,
        projects: Mapping[str, Sequence[ShownProject]],
        settings: Settings,
        count: TokenCounter,
        dropped: Counter[str],
    ) -> None:
        self._settings, self._count, self._dropped = settings, functools.cache(count), dropped
        self._projects = [project for same_language in projects.values() for project in same_language]
        settings.random("projects").shuffle(self._projects)
        self._definitions = {project: list(find_definitions_in(project, dropped)) for project in self._projects}
        self._all_code = {
            language: single_spaced(" ".join(text for p in same_language for text in p.corpus.tree.texts.values()))
            for language, same_language in projects.items()
        }
        self._is_unique = functools.cache(self._stands_once)
        self._used_pieces: set[Piece] = set()
        self._used_texts: set[str] = set()

    def choose(self, kind: ProbeKind) -> list[Group]:
        """Languages take turns, and so do the projects of each."""
        candidates = {project: self._candidates(kind, project) for project in self._projects}
        groups: list[Group] = []
        while len(groups) < self._settings.samples and (project := whose_turn(candidates, [g.project for g in groups])):
            group = self._gather(kind, project, candidates[project])
            if group is None:  # Taking the shortest first may still give one.
                shortest_first = sorted(candidates[project], key=lambda member: self._own_tokens(kind, project, member))
                group = self._gather(kind, project, shortest_first)
            if group is None:
                del candidates[project]
                continue
            groups.append(group)
            for definition, probe in group.members:
                self._used_pieces |= {definition.name.piece, probe.piece}
                self._used_texts.add(definition.nameless_text)
        return groups

    def _candidates(self, kind: ProbeKind, project: ShownProject) -> list[Member]:
        """Those of one file stand together, since each further file costs a header."""
        paths = list(project.corpus.files)
        self._settings.random("files", kind.name, project.source, project.dialect).shuffle(paths)
        places = {path: place for place, path in enumerate(paths)}
        members = []
        for definition in sorted(self._definitions[project], key=lambda found: places[found.function.path]):
            spans = kind.spans(project, definition)
            members += [Member(definition, span) for span in spans]
            if not spans:
                self._dropped[f"{kind.name}: functions without {kind.needs}"] += 1
        return [member for member in members if not _looks_like_a_header(member)]

    def _gather(self, kind: ProbeKind, project: ShownProject, candidates: Sequence[Member]) -> Group | None:
        group, tokens = Group(kind, project, []), self._header_tokens(project, "callers.py")
        free = [member for member in candidates if self._is_free(member)]
        for size in range(1, GROUP_SIZE + 1):
            limit = (kind.group_tokens * size + ADVANCE * (GROUP_SIZE - size)) / GROUP_SIZE
            pieces = group.pieces
            files = Counter(member.definition.name.piece.file for member in group.members)
            for member in sorted(free, key=lambda member: member.definition.name.piece.file not in files):
                cost = self._cost(group, member, pieces, files)
                if tokens + cost <= limit and self._fits(group, member, files):
                    group.members.append(member)
                    tokens += cost
                    break
            else:
                return None
        return group

    def _is_free(self, member: Member) -> bool:
        is_used = not self._used_pieces.isdisjoint((member.definition.name.piece, member.probe.piece))
        return not is_used and member.definition.nameless_text not in self._used_texts

    def _fits(self, group: Group, member: Member, files: Counter[SplitFile]) -> bool:
        if files[member.definition.name.piece.file] >= MOST_OF_A_FILE:
            return False
        if any(_clash(member, other) for other in group.members):
            return False
        is_own_code = member.probe.piece is member.definition.name.piece
        return is_own_code or self._is_unique(group.project.language, member.probe.text)

    def _stands_once(self, language: str, text: str) -> bool:
        """A caller of which any project has a copy could stand in a context too."""
        return self._all_code[language].count(single_spaced(text)) == 1

    def _cost(self, group: Group, member: Member, pieces: set[Piece], files: Counter[SplitFile]) -> int:
        own = member.definition.name.piece
        containers = sum(piece.tokens for piece in member.definition.pieces - pieces - {own})
        header = 0 if own.file in files else self._header_tokens(group.project, own.file.path)
        return self._own_tokens(group.kind, group.project, member) + containers + header

    def _own_tokens(self, kind: ProbeKind, project: ShownProject, member: Member) -> int:
        probe = PROBES[kind.name](_SOME_NAME, member.probe.text, SPELLINGS[project.dialect])
        renaming = self._count(f" {_SOME_NAME}") - self._count(f" {member.definition.function.name}")
        return member.definition.name.piece.tokens + renaming + self._count(SEPARATOR + "".join(probe))

    def _header_tokens(self, project: ShownProject, path: str) -> int:
        return self._count(SEPARATOR + plain_file(project.shown_path(path), "", project.dialect))


def _clash(one: Member, other: Member) -> bool:
    """Whether two functions cannot be told apart, or one's code would go on using the other's real name."""
    if one.definition.parameter_key == other.definition.parameter_key:
        return True
    if {one.definition.name.piece, one.probe.piece} & {other.definition.name.piece, other.probe.piece}:
        return True
    return _mentions(one, other.definition.function.name) or _mentions(other, one.definition.function.name)


def _mentions(member: Member, name: str) -> bool:
    in_definition = any(name in piece.words for piece in member.definition.pieces)
    return in_definition or name.encode() in WORD.findall(member.probe.text.encode())


def _looks_like_a_header(member: Member) -> bool:
    return bool(FILE_HEADER.search(CodeSpan.of(member.definition.name.piece).text + member.probe.text))


@dataclass(frozen=True, eq=False)
class NamedGroup:
    id: str
    group: Group
    depth: float
    row: GroupRow
    texts: GroupTexts
    definition_tokens: int
    probe_tokens: int


def name_group(
    question_id: str,
    group: Group,
    names: Sequence[str],
    depth: float,
    table: ProjectTable,
    count: TokenCounter,
    rng: random.Random,
) -> NamedGroup:
    project = group.project
    files: dict[int, SplitFile] = {}

    def stretch(span: CodeSpan) -> Stretch:
        _, number = table.numbers(project, span.piece.file)
        files[number] = span.piece.file
        return [number, span.piece.number, span.start - span.piece.start, span.end - span.piece.start]

    # In the order of the definitions, the next target could be told from the last one.
    members = rng.sample(group.members, len(group.members))
    member_rows = [
        MemberRow(real_name=stretch(definition.name), name=name, twin_name=twin_name, probe=stretch(probe))
        for (definition, probe), name, twin_name in zip(members, names, derangement(names, rng), strict=True)
    ]
    by_file = map_reduce(group.pieces, lambda piece: table.numbers(project, piece.file))
    excerpts = [[number, *runs_of(by_file[owner, number])] for owner, number in sorted(by_file)]
    rng.shuffle(excerpts)
    project_number, _ = next(iter(by_file))
    row = GroupRow(kind=group.kind.name, project=project_number, excerpts=excerpts, members=member_rows)
    texts = render_group(row, table.projects[project_number], lambda number: project.texts[files[number]])
    return NamedGroup(
        question_id, group, depth, row, texts, count(SEPARATOR + texts.definitions), count(texts.question)
    )


def derangement(names: Sequence[str], rng: random.Random) -> list[str]:
    """Return the names in a random order that leaves none in its place."""
    while True:
        shuffled = rng.sample(names, len(names))
        if all(one != other for one, other in zip(names, shuffled, strict=True)):
            return shuffled
