"""CodeBLEU from the `codebleu` package's parts, with the three changes that docs/longcodeu.md gives."""

from __future__ import annotations

import functools
from collections import Counter
from typing import Any, NamedTuple

from codebleu import bleu, dataflow_match, weighted_ngram_match
from codebleu.codebleu import PACKAGE_DIR
from codebleu.parser import DFG_python
from codebleu.utils import get_tree_sitter_language
from tree_sitter import Parser

from lm_eval_longcode.errors import LongcodeError

# A runaway candidate is read up to this many times the reference's size, or the floor if that is more.
_FACTOR, _CHARACTERS_FLOOR, _WORK_FLOOR, _DEPTH_FLOOR = 4, 6000, 20_000, 100


class Components(NamedTuple):
    ngram: float
    weighted_ngram: float
    syntax: float
    dataflow: float | None  # None if the reference has no data flow


class _Shape(NamedTuple):
    nodes: list[Any]
    depth: int
    work: int  # the package's data-flow pass visits a loop's body twice, so nested loops double it


@functools.cache
def _parser() -> Parser:
    try:
        return Parser(get_tree_sitter_language("python"))
    except TypeError as error:
        raise LongcodeError(
            "CodeBLEU cannot load its grammar. Run: pip install tree-sitter==0.22.3 tree-sitter-python==0.21.0"
        ) from error


@functools.cache
def _keywords() -> frozenset[str]:
    return frozenset((PACKAGE_DIR / "keywords" / "python.txt").read_text(encoding="utf-8").split())


def _shape(code: str) -> _Shape:
    nodes, deepest, work = [], 0, 0
    stack = [(_parser().parse(code.encode()).root_node, 1, 1)]
    while stack:
        node, depth, visits = stack.pop()
        nodes.append(node)
        visits *= 2 if node.type in ("for_statement", "while_statement") else 1
        deepest, work = max(deepest, depth), work + visits * node.child_count
        stack += [(child, depth + 1, visits) for child in node.children if child.child_count]
    return _Shape(nodes, deepest, work)


def _edges(code: str) -> Counter[tuple[Any, ...]]:
    flow = dataflow_match.get_data_flow(code, [_parser(), DFG_python])
    # The package takes the parents from a set, in an order that depends on the hash seed.
    flow = [(name, at, relation, sorted(parents), ats) for name, at, relation, parents, ats in flow]
    return Counter((name, relation, *parents) for name, relation, parents in dataflow_match.normalize_dataflow(flow))


def components(candidate: str, reference: str) -> Components:
    """Of normalised functions. The package strips comments with `tokenize`, which differs between Pythons."""
    reference = reference.strip()
    candidate = candidate.strip()[: max(_CHARACTERS_FLOOR, _FACTOR * len(reference))]
    said, wanted = candidate.split(), reference.split()
    weights = {token: 1 if token in _keywords() else 0.2 for token in wanted}
    ngram = bleu.corpus_bleu([[wanted]], [said])
    weighted = weighted_ngram_match.corpus_bleu([[[wanted, weights]]], [said])
    ours, theirs = _shape(candidate), _shape(reference)
    readable = ours.depth <= max(_DEPTH_FLOOR, _FACTOR * theirs.depth)
    subtrees = {str(node) for node in ours.nodes} if readable else set()
    syntax = sum(str(node) in subtrees for node in theirs.nodes) / len(theirs.nodes)
    edges = _edges(reference)
    readable = readable and ours.work <= max(_WORK_FLOOR, _FACTOR * theirs.work)
    matched = (edges & _edges(candidate)).total() if edges and readable else 0
    return Components(float(ngram), float(weighted), syntax, matched / edges.total() if edges else None)


def code_bleu(candidate: str, reference: str) -> float:
    if not candidate.strip() or candidate == reference:
        return float(bool(candidate.strip()))
    parts = [part for part in components(candidate, reference) if part is not None]
    return sum(parts) / len(parts)
