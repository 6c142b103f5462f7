"""CU_DFA: the lines of one function that bind or rebind one variable."""

from __future__ import annotations

import functools
import random
from typing import NamedTuple

from dataset_builder.analysis.syntax import line_end, line_start
from dataset_builder.languages.python.dataflow import bindings
from dataset_builder.languages.python.units import Unit
from dataset_builder.longcodeu.context import Context, Span
from dataset_builder.longcodeu.cutting import tree
from dataset_builder.longcodeu.ledger import Ledger, Question
from lm_eval_longcode.scoring.lines import normal_line
from lm_eval_longcode.suites.rows import AnchorRow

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
