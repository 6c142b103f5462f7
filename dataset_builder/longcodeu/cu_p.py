"""CU_P: the functions defined outside any class or function, in order, once per definition."""

from __future__ import annotations

from dataset_builder.longcodeu.context import Context, Span
from dataset_builder.longcodeu.ledger import Ledger, Question

MIN_GOLD = 3


def ask(context: Context, ledger: Ledger) -> Question | None:
    cut = {(anchor.file, anchor.function.qualname) for anchor in context.anchors}
    functions = [
        (file, function)
        for file in context.files
        for function in file.outline.functions
        if function.qualname == function.name and (file, function.qualname) not in cut
    ]
    subject = (context.corpus.name, *sorted(function.name for _, function in functions))
    if len(functions) < MIN_GOLD:
        ledger.drop("cu_p", "under 3 functions outside classes")
    elif not ledger.is_new("cu_p", subject):
        ledger.drop("cu_p", "same names as an earlier question")
    else:
        return Question("cu_p", subject, {}, [Span(file, f.at, f.at + len(f.name.encode())) for file, f in functions])
    return None
