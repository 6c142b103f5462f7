"""What the builder and the audit both read from text: files, parameter lists and depth."""

from __future__ import annotations

import re
from typing import NamedTuple

from tree_sitter import Node

from lm_eval_longcode.core.layout import SEPARATOR

FILE_HEADER = re.compile(r"^(?:#|//) File: (.+)\n", re.MULTILINE)
LEAST_SHARE, MOST_SHARE = 0.85, 0.95  # of the window, that a context and its probes take
DEPTH_BINS = 5
DEPTH_SLACK = 400  # characters. A short context has too little other code to place a group exactly.


class PlainFile(NamedTuple):
    path: str
    text: str
    start: int  # in the context, with its header
    end: int


def split_plain_files(context: str) -> list[PlainFile]:
    headers = list(FILE_HEADER.finditer(context))
    ends = [*(header.start() - len(SEPARATOR) for header in headers[1:]), len(context)]
    return [PlainFile(h[1], context[h.end() : end], h.start(), end) for h, end in zip(headers, ends, strict=False)]


def parameter_list(name: Node) -> Node | None:
    """Return the parameters of the function that this node names, or that it is assigned."""
    if name.parent is None:
        return None
    return (name.parent.child_by_field_name("value") or name.parent).child_by_field_name("parameters")


def parameter_key(parameters: str) -> str:
    """Return what two parameter lists have in common if only their layout differs."""
    return "".join(parameters.split()).replace(",)", ")")


def single_spaced(text: str) -> str:
    return " ".join(text.split())


def is_at_depth(before: int, after: int, depth: float) -> bool:
    """Whether a group with so many characters before and after it stands in the same depth bin as `depth`."""
    depth_bin, share = int(depth * DEPTH_BINS), (before + after) / DEPTH_BINS
    return depth_bin * share - DEPTH_SLACK <= before <= (depth_bin + 1) * share + DEPTH_SLACK
