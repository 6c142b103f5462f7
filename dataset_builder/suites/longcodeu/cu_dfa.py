"""CU_DFA: the lines of one function that bind or rebind one variable."""

import functools
import random
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from dataset_builder.analysis.outline import line_end, line_start, text_of, walk
from dataset_builder.languages.python.outline import IMPORTS
from dataset_builder.languages.python.units import Unit
from dataset_builder.suites.longcodeu.context import Context, Span, tree
from dataset_builder.suites.longcodeu.ledger import Ledger, Question
from lm_eval_longcode.scoring.lines import normal_line
from lm_eval_longcode.suites.stored import AnchorRow

LONG_FUNCTION = 15  # statements
TRIED = 60


@functools.lru_cache(maxsize=4096)
def _variables(unit: Unit) -> dict[str, list[Span]]:
    """Return the variables with two or more bindings, each on a line of its own and unlike the others."""
    file = unit.file
    at = unit.function.at
    name = tree(file).descendant_for_byte_range(at, at + 1)
    assert name is not None and name.parent is not None
    found = {}
    for variable, statements in bindings(name.parent).items():
        starts = [statement.start_byte for statement in statements]
        spans = [Span(file, line_start(file.data, start), line_end(file.data, start)) for start in starts]
        lines = {normal_line(file.data[span.start : span.end].decode()) for span in spans}
        if len(lines) == len(spans) >= 2 and variable.strip("_"):
            found[variable] = spans
    return found


class _Variable(NamedTuple):
    unit: Unit
    variable: str
    lines: list[Span]


def ask(context: Context, ledger: Ledger, rng: random.Random) -> list[Question]:
    units = [u for u in context.units if not u.trivial and not u.duplicate and ledger.is_new("cu_dfa", u)]
    rng.shuffle(units)
    units.sort(key=lambda unit: unit.function.size < LONG_FUNCTION)
    candidates = [
        _Variable(unit, variable, lines)
        for unit in units[:TRIED]
        if _is_defined_once(unit)
        for variable, lines in _variables(unit).items()
    ]
    if not candidates:
        ledger.drop("cu_dfa", "no variable with two clear bindings")
        return []

    def cost(candidate: _Variable) -> int:
        """Prefer a depth that few questions have, three or more bindings, and a long function."""
        total = ledger.count_at_depth("cu_dfa", context.rough_depth(candidate.lines))
        if len(candidate.lines) < 3:
            total += 4
        if candidate.unit.function.size < LONG_FUNCTION:
            total += 2
        return total

    unit, variable, lines = min(candidates, key=cost)
    anchor = AnchorRow(path=unit.file.path, qualname=unit.function.qualname, variable=variable)
    return [Question("cu_dfa", subject=unit, anchor=anchor, gold=lines)]


def _is_defined_once(unit: Unit) -> bool:
    return [other.function.qualname for other in unit.file.units].count(unit.function.qualname) == 1


_SCOPES = ("function_definition", "class_definition", "lambda")
_TARGET_GROUPS = {"pattern_list", "tuple_pattern", "list_pattern", "list_splat_pattern", "as_pattern_target"}
_TARGET_GROUPS |= {"tuple", "list", "parenthesized_expression", "list_splat"}
_UNCLEAR = (*IMPORTS, "global_statement", "nonlocal_statement", "delete_statement", "case_pattern")
_MUTATORS = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault", "pop", "popleft", "popitem"}
_MUTATORS |= {"remove", "discard", "clear", "sort", "reverse", "write", "put", "send"}


def bindings(function: Node) -> dict[str, list[Node]]:
    """Return the binding statements of each variable about which no two readers would disagree."""
    bound: defaultdict[str, list[Node]] = defaultdict(list)
    unclear = _identifiers(function.child_by_field_name("parameters"))
    for node in walk(function.named_children[-1], _SCOPES):
        if node.type in _SCOPES:
            unclear |= _identifiers(node.child_by_field_name("name"))
            unclear |= _identifiers(node.child_by_field_name("parameters"))
            for inner in walk(node):
                unclear |= _unclear_names(inner) | {text_of(name) for name in _targets(_target(inner))}
            continue
        unclear |= _unclear_names(node)
        for name in _targets(_target(node)):
            statement = _statement(node)
            is_declaration = node.type == "assignment" and node.child_by_field_name("right") is None
            if is_declaration or statement.start_point.row != _header_end(statement):
                unclear.add(text_of(name))
            bound[text_of(name)].append(statement)
    return {name: found for name, found in bound.items() if name not in unclear}


def _identifiers(node: Node | None) -> set[str]:
    return {text_of(n) for n in (node, *walk(node)) if n.type == "identifier"} if node else set()


def _target(node: Node) -> Node | None:
    if node.type in ("assignment", "augmented_assignment", "for_statement", "named_expression"):
        return node.named_children[0]
    return node if node.type == "as_pattern_target" else None


def _targets(node: Node | None, kinds: tuple[str, ...] = ("identifier",)) -> Iterator[Node]:
    if node is not None and node.type in kinds:
        yield node
    elif node is not None and node.type in _TARGET_GROUPS:
        for child in node.named_children:
            yield from _targets(child, kinds)


def _unclear_names(node: Node) -> set[str]:
    """Return the names that this node changes in place, or binds in a way that the question does not cover."""
    if node.type in _UNCLEAR:
        return _identifiers(node)
    if node.type == "for_in_clause":
        return _identifiers(node.named_children[0])
    if node.type == "call" and (method := node.named_children[0]).type == "attribute":
        holder = node.parent.parent if node.parent and node.parent.type == "await" else node.parent
        for_effect = holder is not None and holder.type == "expression_statement"
        return {_root(method)} if for_effect or text_of(method.named_children[-1]) in _MUTATORS else set()
    return {_root(part) for part in _targets(_target(node), ("attribute", "subscript"))}


def _root(node: Node) -> str:
    while node.type in ("attribute", "subscript", "call"):
        node = node.named_children[0]
    return text_of(node)


def _statement(node: Node) -> Node:
    while (
        node.parent
        and not node.type.endswith("_statement")
        and node.type not in ("except_clause", "elif_clause", "case_clause", "except_group_clause")
    ):
        node = node.parent
    return node


def _header_end(statement: Node) -> int:
    colon = next((child for child in statement.children if child.type == ":"), statement)
    return colon.end_point.row
