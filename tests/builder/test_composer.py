"""The rules that keep LongCodeU's cells fair, and GraphCode's strata even."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest

from dataset_builder.analysis.language import CodeTree
from dataset_builder.languages import BUILDER_LANGUAGES
from dataset_builder.settings import Settings
from dataset_builder.sources.selection import Project
from dataset_builder.suites.choosing import cap, whose_turn
from dataset_builder.suites.graphcode import WEIGHTS
from dataset_builder.suites.longcodeu import dra
from dataset_builder.suites.longcodeu.composer import Composer, Demand, whole_families
from dataset_builder.suites.longcodeu.context import Context, grow
from dataset_builder.suites.longcodeu.corpus import AnchorCalls, Corpus
from dataset_builder.suites.longcodeu.ledger import Ledger, Question, Tables
from lm_eval_longcode.core.sample import Source
from tests.support.projects import python_files


class Count:
    """Stands in for a tokenizer."""

    def __call__(self, text):
        return len(text) // 3

    def after(self, head, tail):
        return self(tail)


def corpus_of(files, name="demo"):
    tree = CodeTree(BUILDER_LANGUAGES["python"], files)
    return Corpus(Project(Source(name, name, ""), {"python": tree}), Count())


def ledger_of(length="16k", target=10, tables=None):
    return Ledger(length, target, tables or Tables(Count()))


def add(ledger, kind, repo="demo", depth=0.5, **traits):
    ledger.add(Question(kind, subject=object(), anchor={}, gold=[], **traits), repo, depth)


def function(name, body):
    return (
        f'def {name}(x):\n    """Weigh the apples and fold the barrels."""\n    y = x\n    y += 1\n    return {body}\n'
    )


def test_neither_the_hard_nor_the_easy_half_runs_ahead_or_passes_half_of_the_target():
    ledger = ledger_of(target=10)
    for _ in range(4):
        assert ledger.keeps_balance("cu_sa", is_hard=True)
        add(ledger, "cu_sa", is_hard=True)
    assert not ledger.keeps_balance("cu_sa", is_hard=True) and not ledger.wants_hard("cu_sa")
    assert ledger.keeps_balance("dra_t1", is_hard=True)
    for _ in range(4):
        add(ledger, "cu_sa")
    assert ledger.wants_hard("cu_sa")
    add(ledger, "cu_sa", is_hard=True)
    assert [ledger.keeps_balance("cu_sa", is_hard) for is_hard in (True, False)] == [False, True]


def test_a_subject_is_asked_once_in_a_task_over_all_buckets():
    tables = Tables(Count())
    short, long = ledger_of("8k", tables=tables), ledger_of("64k", tables=tables)
    short.add(Question("cu_sa", "f", {}, []), "demo", depth=1.0)
    assert not long.is_new("cu_sa", "f") and long.is_new("cu_dfa", "f")
    assert [short.count_at_depth("cu_sa", depth) for depth in (0.95, 0.85)] == [1, 0]


def test_a_project_is_capped_only_when_there_are_enough_projects():
    assert [cap(0.12, 100, projects) for projects in (24, 25)] == [100, 12]
    corpus, ledger = corpus_of({"a.py": ""}), ledger_of(target=100)
    composer = Composer([corpus] * 25, Settings(kinds=("cu_p", "dra_t2")), [], ledger)
    for _ in range(12):
        assert composer.open_families(corpus) == ["dra_t1", "cu_p"]
        add(ledger, "cu_p")
    assert composer.open_families(corpus) == ["dra_t1"]
    for _ in range(100):
        add(ledger, "dra_t1", repo="other")
    assert composer.open_families(corpus) == []


def test_paired_tasks_stand_or_fall_together():
    assert whole_families({"dra_t1", "sre_t1", "sre_t2", "cu_p"}) == {"sre_t1", "sre_t2", "cu_p"}
    assert Demand(families=2, needs_dra=False).is_met_by({"sre_t1", "sre_t2", "cu_p"})
    assert not Demand(families=2, needs_dra=False).is_met_by({"sre_t1", "sre_t2"})
    assert not Demand(families=1, needs_dra=True).is_met_by({"cu_p"})


def test_projects_take_turns_and_depths_are_spread():
    corpora = [corpus_of(python_files(name, seed), name) for seed, name in enumerate(("one", "two", "three"))]
    ledger = ledger_of("8k", target=12)
    list(Composer(corpora, Settings(kinds=("cu_dfa",)), [], ledger).contexts())
    rows = ledger.tables.samples("cu_dfa")
    assert [len({row["repo"] for row in rows[n : n + 3]}) for n in (0, 3, 6, 9)] == [3] * 4
    assert len({int(row["depth"] * 10) for row in rows}) >= 9
    assert len({(row["repo"], row["anchor"]["qualname"]) for row in rows}) == 12


def test_a_context_grows_along_imports_within_its_limit():
    files = {f"m{n}.py": f"import m{n + 1}\n" + function(f"f{n}", n) for n in range(40)} | {"lone.py": function("g", 0)}
    corpus = corpus_of(files)
    chosen = grow(corpus, [corpus.files["m20.py"]], 300, random.Random(0), dense=False)
    numbers = sorted(int(file.path[1:-3]) for file in chosen)
    assert 200 <= corpus.total_tokens(chosen) <= 300 and numbers == list(range(numbers[0], numbers[-1] + 1))


@pytest.mark.parametrize(
    ("other", "fault"),
    [
        (function("asked", "[n for n in sorted(range(x), reverse=True) if n % 17]"), "namesake in the context"),
        (function("alike", "y + 2"), "near-copy in the context"),
        (function("unlike", "[n for n in sorted(range(x), reverse=True) if n % 17]"), None),
    ],
)
def test_an_anchor_with_a_twin_is_refused(other, fault):
    corpus = corpus_of({"a.py": function("asked", "y + 1"), "b.py": other})
    assert Context(corpus, list(corpus.files.values()), corpus.units[:1]).twin_fault(corpus.units[0]) == fault


def test_dra_is_dropped_when_the_cut_leaves_its_gold_unused():
    helpers = function("_weigh", 1) + function("_fold", 2) + function("anchor", "_weigh(y) + _fold(y)")
    outcomes = []
    for rest in ("", function("user", "_weigh(_fold(y))")):
        corpus, ledger = corpus_of({"a.py": helpers + rest}), ledger_of()
        anchor = corpus.units[2]
        corpus.callees = {anchor: AnchorCalls(direct=corpus.units[:2])}
        questions = dra.ask(Context(corpus, list(corpus.files.values()), [anchor]), anchor, ledger)
        outcomes.append(([question.kind for question in questions], list(ledger.tables.dropped)))
    assert outcomes == [([], ["dra: unused functions give the answer away"]), (["dra_t1", "dra_t2"], [])]


def test_languages_are_taken_by_weight_and_projects_in_turns_up_to_their_cap():
    languages = {"a": "python", "b": "python", "c": "typescript"}
    suppliers = [SimpleNamespace(source=name, language=language) for name, language in languages.items()]

    def taken(most):
        given = []
        while len(given) < 100 and (supplier := whose_turn(suppliers, given, most, WEIGHTS)):
            given.append(supplier)
        return Counter(supplier.source for supplier in given)

    assert taken(100) == {"a": 26, "b": 26, "c": 48}
    assert taken(20) == {"a": 20, "b": 20, "c": 20}
