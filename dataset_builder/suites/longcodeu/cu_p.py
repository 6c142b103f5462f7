"""CU_P: the functions defined outside any class or function, in order, once per definition."""

from dataset_builder.suites.longcodeu.context import Context, Span
from dataset_builder.suites.longcodeu.ledger import Ledger, Question

MIN_GOLD = 3


def ask(context: Context, ledger: Ledger) -> list[Question]:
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
        names = [Span(file, function.at, function.at + len(function.name.encode())) for file, function in functions]
        return [Question("cu_p", subject, anchor={}, gold=names)]
    return []
