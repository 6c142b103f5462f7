"""The CodeReach rows of a recipe, as JSON holds them. docs/building-codereach.md describes them."""

from __future__ import annotations

from typing import TypedDict

from lm_eval_longcode.releases.ladder_format.rows import LadderProjectRow

Stretch = list[int]  # a file's index in its project, a piece's index in that file, and a range of that piece's bytes


class MemberRow(TypedDict):
    """One function of a group."""

    real_name: Stretch  # in its definition
    name: str
    twin_name: str
    probe: Stretch  # the real code in its probe


class GroupRow(TypedDict):
    kind: str
    project: int
    excerpts: list[list[int]]  # for each: its file's index, and then the start and end of each run of pieces
    members: list[MemberRow]  # in the order of their probes


class ReachContextRow(TypedDict):
    # Each is a group's `question_id`, or an excerpt of filler: its project's index, and then as in a group.
    parts: list[str | list[int]]
    hash: str  # of the context, its twin and its probes


class ReachRows(TypedDict):
    projects: list[LadderProjectRow]
    groups: dict[str, GroupRow]  # by `question_id`
    contexts: dict[str, ReachContextRow]


class ReachSampleRow(TypedDict):
    """What a sample's row holds beside the fields of its `Entry`."""

    distances: list[int]  # one for each member of its group
