"""CodeBLEU as the `codebleu` package defines it, with the three changes that docs/longcodeu.md gives."""

import functools
import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import tree_sitter_python
from codebleu.codebleu import PACKAGE_DIR
from codebleu.parser import index_to_code_token
from tree_sitter import Node, Parser

from lm_eval_longcode.core.grammars import load_grammar

# Up to tree-sitter-python 0.21 each is two tokens of this type; later, one node. Scores are defined by the first.
TWO_WORD_OPERATORS = ("is not", "not in")
# The nodes that can hold a `for_in_clause`, which is visited before its siblings.
_COMPREHENSIONS = {
    "list_comprehension",
    "set_comprehension",
    "dictionary_comprehension",
    "generator_expression",
    "ERROR",
}

Variable = tuple[str, int]  # its text and position; CodeBLEU takes any token but a keyword or punctuation for one
Bindings = dict[str, tuple[int, ...]]  # for each name, the positions that its value may come from


class _Word(NamedTuple):
    """One half of a two-word operator, as the older grammar gives it."""

    type: str
    start_byte: int
    end_byte: int
    start_point: Any
    end_point: Any
    children: Sequence[Node] = ()


class _NoDataFlow(Exception):
    """The package fails on this code, and then takes it to have no edges."""


def data_flow_edges(root: Node, code: str) -> Counter[tuple[Any, ...]]:
    """Return each edge as its variable, its relation and its parents, with the variables numbered in order."""
    flow = _Flow(code)
    try:
        flow.visit([root])
    except (_NoDataFlow, RecursionError):
        return Counter()
    numbers: dict[str, int] = {}
    edges = []
    for position in sorted(flow.connected & flow.edges.keys()):
        name, relation, parents = flow.edges[position]
        # The package leaves the parents in an order that depends on the hash seed.
        parent_numbers = [numbers.setdefault(parent, len(numbers)) for parent in sorted(parents)]
        edges.append((numbers.setdefault(name, len(numbers)), relation, *parent_numbers))
    return Counter(edges)


def _words(operator: Node) -> list[_Word]:
    return [_Word(operator.type, w.start_byte, w.end_byte, w.start_point, w.end_point) for w in operator.children]


def _field(node: Node, name: str) -> Node:
    child = node.child_by_field_name(name)
    if child is None:
        raise _NoDataFlow
    return child


def _pairs(left: Node, right: Node) -> list[tuple[Any, Any]]:
    """Pair the two sides of an assignment part by part if they have equally many parts, and else as wholes."""

    def parts(node: Node) -> list[Any]:
        found: list[Any] = []
        for child in node.children:
            if child.type in TWO_WORD_OPERATORS and child.children:
                found += _words(child)
            elif child.type != ",":
                found.append(child)
        return found

    targets = parts(left)
    if not targets or len(targets) != len(values := parts(right)):
        return [(left, right)]
    if "string" in (left.type, right.type):
        raise _NoDataFlow
    return list(zip(targets, values, strict=True))


class _Flow:
    def __init__(self, code: str) -> None:
        self._code = code
        self._lines = None if code.isascii() else code.split("\n")
        self._bindings: Bindings = {}
        self.edges: dict[int, tuple[str, str, Collection[str]]] = {}  # by position: a name, a relation, its parents
        self.connected: set[int] = set()  # the positions that have a parent, or are one

    def visit(self, nodes: Sequence[Any]) -> None:
        for node in nodes:
            node_type, children = node.type, node.children
            if not children or node_type == "string":
                if variable := self._variable(node, node_type):
                    self._use(*variable, is_name=node_type == "identifier")
            elif rule := _RULES.get(node_type):
                rule(self, node)
            else:
                self.visit(children)

    def _variable(self, token: Any, token_type: str) -> Variable | None:
        start, end = token.start_byte, token.end_byte
        if self._lines is None:
            text = self._code[start:end].replace("\n", "")
        else:  # The package cuts a line by byte offsets, and so gets other texts.
            text = index_to_code_token((token.start_point, token.end_point), self._lines)
        if text == token_type or token_type == "comment":
            return None
        return text, start + end  # The sum sorts a token that the parser made up, which is empty, before the next.

    def _variables(self, node: Any) -> list[Variable]:
        node_type, children = node.type, node.children
        if not children or node_type == "string":
            variable = self._variable(node, node_type)
            return [variable] if variable else []
        if node_type in TWO_WORD_OPERATORS:
            children = _words(node)
        return [variable for child in children for variable in self._variables(child)]

    def _add_edge(self, name: str, position: int, relation: str, parents: Collection[str]) -> None:
        if position in self.edges:
            parents = {*self.edges[position][2], *parents}
        self.edges[position] = (name, relation, parents)

    def _use(self, name: str, position: int, is_name: bool) -> None:
        sources = self._bindings.get(name)
        if sources:
            self._add_edge(name, position, "comesFrom", (name,))
            self.connected.update(sources, (position,))
            return
        self.edges.setdefault(position, (name, "comesFrom", ()))
        if is_name:
            self._bindings[name] = (position,)

    def _bind(self, target: Any, value: Any, relation: str = "computedFrom") -> None:
        sources = self._variables(value)
        parents = [name for name, _ in sources]
        for name, position in self._variables(target):
            if relation == "computedFrom":
                self._add_edge(name, position, relation, parents)
            elif parents:
                self._add_edge(name, position, relation, set(parents))
            if sources:
                self.connected.update([position], (source for _, source in sources))
            self._bindings[name] = (position,)

    def _assign(self, pairs: Sequence[tuple[Any, Any]]) -> None:
        self.visit([value for _, value in pairs])
        for target, value in pairs:
            self._bind(target, value)

    def assignment(self, node: Node) -> None:
        if right := node.child_by_field_name("right"):
            self._assign(_pairs(_field(node, "left"), right))

    def default_parameter(self, node: Node) -> None:
        value = _field(node, "value")
        self.visit([value])
        self._bind(_field(node, "name"), value, "comesFrom")

    def for_in_clause(self, node: Node) -> None:
        self._assign([(_field(node, "left"), node.children[-1])])

    def comprehension(self, node: Node) -> None:
        self.visit(sorted(node.children, key=lambda child: child.type != "for_in_clause"))

    def for_statement(self, node: Node) -> None:
        """A loop is visited twice, for the values that one round leaves to the next. With `else`, its body is not."""
        for _ in range(2):
            self._assign(_pairs(_field(node, "left"), _field(node, "right")))
            if node.children[-1].type == "block":
                self.visit(node.children[-1:])

    def while_statement(self, node: Node) -> None:
        self.visit(2 * node.children)

    def if_statement(self, node: Node) -> None:
        before = self._bindings
        branches = [[child for child in node.children if child.type not in ("elif_clause", "else_clause")]]
        branches += [[child] for child in node.children if child.type in ("elif_clause", "else_clause")]
        after = {} if any("else" in child.type for child in node.children) else dict(before)
        for branch in branches:
            self._bindings = dict(before)
            self.visit(branch)
            for name, positions in self._bindings.items():
                known = after.setdefault(name, positions)
                if known is not positions:
                    after[name] = tuple({*known, *positions})
        self._bindings = after

    def two_word_operator(self, node: Node) -> None:
        self.visit(_words(node))


_RULES = {
    "assignment": _Flow.assignment,
    "augmented_assignment": _Flow.assignment,
    "default_parameter": _Flow.default_parameter,
    "for_in_clause": _Flow.for_in_clause,
    "for_statement": _Flow.for_statement,
    "while_statement": _Flow.while_statement,
    "if_statement": _Flow.if_statement,
    **dict.fromkeys(_COMPREHENSIONS, _Flow.comprehension),
    **dict.fromkeys(TWO_WORD_OPERATORS, _Flow.two_word_operator),
}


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
