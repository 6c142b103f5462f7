"""Gives a group its fresh names, its twin and its depth, and writes its row."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dataset_builder.core.tokens import TokenCounter
from dataset_builder.ladder.code.pieces import SplitFile, runs_of
from dataset_builder.ladder.rows import ContextWriter
from dataset_builder.reach.definitions import CodeSpan
from dataset_builder.reach.grouping import Group
from lm_eval_longcode.core.layout import SEPARATOR
from lm_eval_longcode.suites.codereach.rendering import GroupRow, GroupTexts, MemberRow, Stretch, render_group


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
    writer: ContextWriter,
    count: TokenCounter,
    rng: random.Random,
) -> NamedGroup:
    project = group.project
    files: dict[int, SplitFile] = {}

    def stretch(span: CodeSpan) -> Stretch:
        _, number = writer.numbers(project, span.piece.file)
        files[number] = span.piece.file
        return [number, span.piece.number, span.start - span.piece.start, span.end - span.piece.start]

    # In the order of the definitions, the next target could be told from the last one.
    members = rng.sample(group.members, len(group.members))
    member_rows = [
        MemberRow(real_name=stretch(definition.name), name=name, twin_name=twin_name, probe=stretch(probe))
        for (definition, probe), name, twin_name in zip(members, names, derangement(names, rng), strict=True)
    ]
    by_file = defaultdict(list)
    for piece in group.pieces:
        by_file[writer.numbers(project, piece.file)].append(piece)
    excerpts = [[number, *runs_of(by_file[owner, number])] for owner, number in sorted(by_file)]
    rng.shuffle(excerpts)
    project_number, _ = next(iter(by_file))
    row = GroupRow(kind=group.kind.name, project=project_number, excerpts=excerpts, members=member_rows)
    texts = render_group(row, writer.projects[project_number], lambda number: project.texts[files[number]])
    return NamedGroup(
        question_id, group, depth, row, texts, count(SEPARATOR + texts.definitions), count(texts.question)
    )


def derangement(names: Sequence[str], rng: random.Random) -> list[str]:
    """Return the names in a random order that leaves none in its place."""
    while True:
        shuffled = rng.sample(names, len(names))
        if all(one != other for one, other in zip(names, shuffled, strict=True)):
            return shuffled
