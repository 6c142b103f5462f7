"""DRA: the context's functions that a cut-out function calls directly."""

from collections.abc import Sequence

from dataset_builder.languages.python.units import Unit
from dataset_builder.suites.longcodeu.context import Context, Span
from dataset_builder.suites.longcodeu.corpus import Corpus
from dataset_builder.suites.longcodeu.ledger import Ledger, Question, signature_anchor, source_anchor
from lm_eval_longcode.scoring.words import content_words, unused

MIN_GOLD = 2
MAX_POINTED = 5  # words that more names of the context hold point to none of them
MAX_UNUSED_F1 = 0.12  # the mean score, in a bucket, of listing the unused functions
TIGHT_BUCKET = "8k"  # too short for half of its questions to have gold in several files


def pointed_to(anchor: Unit, callees: Sequence[Unit], among: Sequence[Unit] = ()) -> list[Unit]:
    """Return the callees whose names share content words with the signature and docstring, as few `among` do."""
    given = set(content_words(anchor.outline_text))
    shared_by_name = [given.intersection(content_words(name)) for name in {unit.name for unit in among}]
    pointed = []
    for callee in callees:
        words = given.intersection(content_words(callee.name))
        if words and sum(words <= shared for shared in shared_by_name) <= MAX_POINTED:
            pointed.append(callee)
    return pointed


def usable_anchors(corpus: Corpus) -> list[Unit]:
    """Return the anchors around which a context can be grown."""
    return [
        anchor
        for anchor, callees in corpus.callees.items()
        if len(callees.direct) >= MIN_GOLD and pointed_to(anchor, callees.direct)
    ]


def _spans_files(units: Sequence[Unit]) -> bool:
    return len({unit.file for unit in units}) > 1


def keeps_balance(gold: Sequence[Unit], ledger: Ledger) -> bool:
    """Half of a bucket's questions have their gold in several files."""
    return ledger.length == TIGHT_BUCKET or ledger.keeps_balance("dra_t1", is_hard=_spans_files(gold))


def ask(context: Context, anchor: Unit, ledger: Ledger) -> list[Question]:
    """Return the questions of T1 and T2, or neither."""
    callees = context.corpus.callees[anchor]
    gold = [unit for unit in context.units if unit in callees.direct]
    if len(gold) < MIN_GOLD:
        ledger.drop("dra", "too few callees in the context")
        return []
    pointed = pointed_to(anchor, gold, context.units)
    if not pointed:
        ledger.drop("dra", "the docstring singles out no callee")
        return []
    if not keeps_balance(gold, ledger):
        return []
    unsure = [unit for unit in context.units if unit not in gold and callees.may_run(unit)]
    elsewhere = sorted({unit.name for unit in context.units if unit.name in callees.elsewhere and unit not in unsure})
    unused_lists = unused(context.texts.values(), [unit.name for unit in context.units])
    questions = []
    for kind, shown, wanted in (("dra_t1", source_anchor, gold), ("dra_t2", signature_anchor, pointed)):
        neutral = unsure + [unit for unit in gold if unit not in wanted]
        unused_f1 = max(_f1(names, wanted, neutral) for names in unused_lists)
        if ledger.unused_f1_sum[kind] + unused_f1 > MAX_UNUSED_F1 * (ledger.counts[kind] + 1):
            ledger.drop("dra", "unused functions give the answer away")
            return []
        questions.append(
            Question(
                kind,
                subject=anchor,
                anchor=shown(anchor),
                gold=[Span.of(unit) for unit in wanted],
                neutral=[Span.of(unit) for unit in neutral],
                elsewhere=elsewhere,
                is_hard=_spans_files(gold),
                unused_f1=unused_f1,
            )
        )
    return questions


def _f1(predicted: Sequence[str], gold: Sequence[Unit], neutral: Sequence[Unit]) -> float:
    gold_names = {unit.name for unit in gold}
    counted = set(predicted) - ({unit.name for unit in neutral} - gold_names)
    return 2 * len(counted & gold_names) / (len(counted) + len(gold_names))
