"""The items of a graded reply as the page lists them, each with the code that it stands for."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import fuzz

from lm_eval_longcode.core.tables import one_line
from lm_eval_longcode.report.failures import CAUSE_TITLES
from lm_eval_longcode.report.outcomes import Draw
from lm_eval_longcode.report.tables.table import number
from lm_eval_longcode.scoring.functions import find_functions
from lm_eval_longcode.scoring.grades import Mark
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.source_lookup import FunctionSource, SourceLookup

_MOST_LOOKED_UP = 8  # wrong names of a reply; for the others, the page gives the command
_MOST_COMPARED = 2000  # characters of a function
_MOST_NAMESAKES = 8  # whose code is shown for one name


class Code(NamedTuple):
    title: str
    source: str


class ListedItem(NamedTuple):
    label: str
    note: str = ""
    name: str = ""  # of a function whose code a reader may want; empty for any other item
    code: Sequence[Code] = ()


def needs_code(draw: Draw) -> bool:
    """Whether the reply has a function that lost points, or two of one name."""
    if not draw.grade or KINDS[draw.record.kind].answer not in ("names", "functions"):
        return False
    marks = draw.grade.marks
    return any(group_of(mark) not in ("matched", "neutral") for mark in marks) or bool(_repeated(marks))


def group_of(mark: Mark) -> str:
    if mark.verdict == "matched" and mark.credit < 1:
        return "partial" if mark.credit > 0 else "uncredited"
    return mark.verdict


def items_of(draw: Draw, lookup: SourceLookup | None) -> list[ListedItem]:
    """Return an item for each of the grade's marks."""
    if not draw.grade:
        return []
    form, repeated = KINDS[draw.record.kind].answer, _repeated(draw.grade.marks)
    items, wrong = [], 0
    for mark, cause in zip(draw.grade.marks, draw.causes, strict=True):
        group, notes = group_of(mark), []
        if group in ("partial", "uncredited"):
            notes.append(f"credit {number(min(mark.credit, 0.999))}")
        if cause and cause not in ("not_found", "unclassified"):
            notes.append(CAUSE_TITLES[cause])
        item = ListedItem(one_line(mark.item), ", ".join(notes))
        wrong += group == "extra"
        found = lookup if group != "extra" or wrong <= _MOST_LOOKED_UP else None
        if form == "functions" and (group not in ("matched", "neutral") or mark.item in repeated):
            item = _copied_function(item, mark, found, is_repeated=mark.item in repeated)
        elif form == "names" and group in ("missed", "extra"):
            item = _named_function(item, found, draw.record.gold_files if group == "missed" else ())
        items.append(item)
    return items


def code_of(functions: Sequence[FunctionSource]) -> list[Code]:
    code = [Code(one_line(str(function)), source) for function, source in functions[:_MOST_NAMESAKES]]
    if others := functions[_MOST_NAMESAKES:]:
        code.append(Code(f"{len(others)} more of this name", "\n".join(str(other.function) for other in others)))
    return code


def _repeated(marks: Sequence[Mark]) -> set[str]:
    return {item for item, times in Counter(mark.item for mark in marks).items() if times > 1}


def _named_function(item: ListedItem, lookup: SourceLookup | None, gold_files: Sequence[str]) -> ListedItem:
    """A bare name stands for every function that has it. Those in the files of the gold come first."""
    functions = sorted(
        lookup.find(item.label) if lookup else [], key=lambda found: found.function.path not in gold_files
    )
    return item._replace(name=item.label, code=code_of(functions))


def _copied_function(item: ListedItem, mark: Mark, lookup: SourceLookup | None, *, is_repeated: bool) -> ListedItem:
    """The log has the function's text. Its class and file are those of the namesake that it resembles most."""
    text = mark.gold or mark.predicted
    namesakes = lookup.find(mark.item) if lookup else []
    if not namesakes:
        label = text.partition("\n")[0] if is_repeated else item.label
        title = f"{item.label}, as the {'gold' if mark.gold else 'reply'} has it"
        return ListedItem(one_line(label), item.note, item.label, [Code(title, text)])
    if len(namesakes) == 1:
        return item._replace(name=item.label, code=code_of(namesakes))
    nearest = _nearest(text, namesakes)
    note, shown = item.note, list(nearest)
    given = _nearest(mark.predicted, namesakes) if mark.gold and mark.predicted else nearest
    if not set(given) & set(nearest):
        note += f"; the reply's is nearer to {one_line(str(given[0].function))}"
        shown += given
    return ListedItem(
        " or ".join(one_line(str(found.function)) for found in nearest[:3]), note, item.label, code_of(shown)
    )


def _nearest(text: str, namesakes: Sequence[FunctionSource]) -> list[FunctionSource]:
    """Return the functions that are most like a normalised text: several, where their code is the same."""
    similarity = [fuzz.ratio(text[:_MOST_COMPARED], _normalised(found.source)) for found in namesakes]
    best = max(similarity)
    return [found for found, value in zip(namesakes, similarity, strict=True) if value == best]


@functools.lru_cache(maxsize=4096)
def _normalised(source: str) -> str:
    return "".join(function.text for function in find_functions(source))[:_MOST_COMPARED]
