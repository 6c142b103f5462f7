"""CodeBLEU as the `codebleu` package defines it, with the three changes that docs/longcodeu.md gives."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import tree_sitter_python
from codebleu.codebleu import PACKAGE_DIR
from tree_sitter import Node, Parser

from lm_eval_longcode.core.grammars import load_grammar
from lm_eval_longcode.scoring.data_flow import TWO_WORD_OPERATORS, data_flow_edges

# A runaway candidate is read up to this many times the reference's size, or up to the minimum if that is more.
_MAX_SIZE_RATIO = 4
_MIN_CHARACTERS = 6000
_MIN_DEPTH = 100
_MIN_VISITS = 20_000
_LONGEST_NGRAM = 4
_SMOOTHING = 0.1  # stands in for a count of no match
_OTHER_WORD_WEIGHT = 0.2  # a keyword's is 1


class Components(NamedTuple):
    ngram: float
    weighted_ngram: float
    syntax: float
    dataflow: float | None  # None if the reference has no data flow


class _Syntax(NamedTuple):
    root: Node
    subtrees: list[tuple[Node, int]]  # the root and each node that has children, parents first, with their depths
    depth: int
    visits: int  # by the package's data-flow pass, which visits a loop's body twice


@functools.cache
def _parser() -> Parser:
    return Parser(load_grammar(tree_sitter_python.language()))


@functools.cache
def _keywords() -> frozenset[str]:
    return frozenset((PACKAGE_DIR / "keywords" / "python.txt").read_text(encoding="utf-8").split())


def code_bleu(candidate: str, reference: str) -> float:
    """Return the mean of the components that exist, for two normalised functions."""
    if not candidate.strip():
        return 0.0
    if candidate == reference:
        return 1.0
    values = [value for value in components(candidate, reference) if value is not None]
    return sum(values) / len(values)


def components(candidate: str, reference: str) -> Components:
    """Compare two normalised functions. They hold no comments, so the package's step that strips them is left out."""
    reference = reference.strip()
    candidate = candidate.strip()[: max(_MIN_CHARACTERS, _MAX_SIZE_RATIO * len(reference))]
    ngram, weighted_ngram = _ngram_matches(candidate.split(), reference.split())
    candidate_syntax, reference_syntax = _parse(candidate), _parse(reference)
    is_too_deep = candidate_syntax.depth > max(_MIN_DEPTH, _MAX_SIZE_RATIO * reference_syntax.depth)
    has_too_many_loops = candidate_syntax.visits > max(_MIN_VISITS, _MAX_SIZE_RATIO * reference_syntax.visits)

    syntax = 0.0 if is_too_deep else _syntax_match(candidate_syntax.root, reference_syntax.subtrees)
    edges = data_flow_edges(reference_syntax.root, reference)
    if not edges:
        return Components(ngram, weighted_ngram, syntax, None)
    if is_too_deep or has_too_many_loops:
        return Components(ngram, weighted_ngram, syntax, 0.0)
    matched = edges & data_flow_edges(candidate_syntax.root, candidate)
    return Components(ngram, weighted_ngram, syntax, matched.total() / edges.total())


def _parse(code: str) -> _Syntax:
    root = _parser().parse(code.encode()).root_node
    subtrees = []
    deepest = 0
    all_visits = 0
    stack = [(root, 1, 1)]
    while stack:
        node, depth, visits = stack.pop()
        node_type, children = node.type, node.children
        if node_type in TWO_WORD_OPERATORS:
            continue
        if node_type in ("for_statement", "while_statement"):
            visits *= 2
        subtrees.append((node, depth))
        if depth > deepest:
            deepest = depth
        all_visits += visits * len(children)
        for child in children:
            if child.child_count:
                stack.append((child, depth + 1, visits))
    return _Syntax(root, subtrees, deepest, all_visits)


def _syntax_match(candidate: Node, subtrees: Sequence[tuple[Node, int]]) -> float:
    """Return the share of the reference's subtrees whose S-expression the candidate has too."""
    expression = str(candidate)  # It holds those of all its subtrees.
    matches = 0
    matched_depth = None  # of the matching subtree that we are in; all that is below it matches as well
    for node, depth in subtrees:
        if matched_depth is None or depth <= matched_depth:
            matched_depth = depth if str(node) in expression else None
        if matched_depth is not None:
            matches += 1
    return matches / len(subtrees)


def _ngram_matches(candidate: Sequence[str], reference: Sequence[str]) -> tuple[float, float]:
    """Return the n-gram match, which is BLEU, and the weighted one, which is a recall that favours keywords."""
    precisions: list[tuple[float, float]] = []  # as matches and totals
    recalls: list[tuple[float, float]] = []
    for size in range(1, _LONGEST_NGRAM + 1):
        found, wanted = _ngrams(candidate, size), _ngrams(reference, size)
        matches = sum(min(found[ngram], wanted[ngram]) for ngram in found.keys() & wanted.keys())
        precisions.append((matches, max(1, found.total())))
        if size > 1:
            recalls.append((matches, max(1, wanted.total())))
            continue
        if matches == 0:
            return 0.0, 0.0
        weighted_matches = weighted_total = 0.0
        for ngram, count in wanted.items():
            weight = 1 if ngram[0] in _keywords() else _OTHER_WORD_WEIGHT
            weighted_matches += min(count, found[ngram]) * weight
            weighted_total += count * weight
        recalls.append((weighted_matches, max(1, weighted_total)))
    # For the weighted match the package takes the reference's length to be 2.
    return _bleu(precisions, len(candidate), len(reference)), _bleu(recalls, len(candidate), 2)


def _ngrams(words: Sequence[str], size: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[start:] for start in range(size)), strict=False))


def _bleu(fractions: Sequence[tuple[float, float]], length: int, reference_length: int) -> float:
    brevity_penalty = 1 if length > reference_length else math.exp(1 - reference_length / length)
    logs = (math.log((matches or _SMOOTHING) / total) / len(fractions) for matches, total in fractions)
    return brevity_penalty * math.exp(math.fsum(logs))
