"""The rows of a recipe of prompt version 1, as JSON holds them. docs/formats.md describes them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, TypedDict

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.sample import Sample

ByteRange = Sequence[int]  # start and end
StoredEdit = Sequence[Any]  # start, end, and the text that takes their place


class _Page(TypedDict):
    path: str
    title: str
    span: ByteRange


class PageRow(_Page, total=False):
    signature: ByteRange


class ProjectRow(TypedDict):
    """What the contexts of one source share."""

    edits: dict[str, Sequence[StoredEdit]]  # by path; they remove the docstrings
    pages: list[PageRow]


class ContextRow(TypedDict, total=False):
    """A code context has `files` and `cuts`; a documentation context has `pages`."""

    files: list[str]
    cuts: dict[str, Sequence[StoredEdit]]
    pages: list[int]  # indices into the project's
    hash: str


class TreeRow(TypedDict):
    files: list[str]
    hash: str


class AnchorRow(TypedDict, total=False):
    """Each kind has the fields that its question needs."""

    name: str
    qualname: str
    path: str
    span: ByteRange
    variable: str
    number: int  # of LDU's page


class LongCodeURow(TypedDict, total=False):
    """A sample's row also has the fields of its `Entry`."""

    anchor: AnchorRow
    gold: list[ByteRange]  # in the rendered context
    neutral: list[ByteRange]
    elsewhere: list[str]
    hash: str


class HopsRow(TypedDict):
    hop_1: list[str]
    hop_1_files: list[str]
    hop_2: list[str]
    hop_2_files: list[str]


class GraphCodeRow(TypedDict, total=False):
    anchor: AnchorRow
    gold: HopsRow
    neutral: list[str]
    date: str | None
    hash: str


class Rows(TypedDict, total=False):
    projects: dict[str, ProjectRow]
    contexts: dict[str, ContextRow]
    trees: dict[str, TreeRow]


def sample_hash(sample: Sample) -> str:
    """Hash all of a sample but a code context, which has its own hash."""
    shared = sample.context if sample.files else sample.preamble
    return text_hash(json.dumps([shared, sample.question, sample.gold, sample.neutral]))
