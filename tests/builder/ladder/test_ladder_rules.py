"""CodeLadder's gold, evidence, excerpts and new names, on projects whose graphs are known."""

import ast
import random
from collections import Counter

import pytest

from dataset_builder.analysis.language import CodeTree
from dataset_builder.excerpts import ShownProject
from dataset_builder.excerpts.corpus import LadderCorpus
from dataset_builder.excerpts.evidence import Evidence
from dataset_builder.excerpts.renaming import name_pool, new_names, replaceable_names
from dataset_builder.languages import BUILDER_LANGUAGES
from dataset_builder.suites.codeladder.choosing import LADDER_KINDS
from tests.support.ladder_projects import PYTHON, TYPESCRIPT, resolve_at_once
from tests.support.projects import python_files

pytestmark = pytest.mark.network  # The builder fetches a tokenizer or a language server.


@pytest.fixture(scope="module")
def corpora():
    trees = {"python": PYTHON | python_files("mill/yard", 4), "typescript": TYPESCRIPT}
    found = {name: LadderCorpus("toy", CodeTree(BUILDER_LANGUAGES[name], texts)) for name, texts in trees.items()}
    resolve_at_once(found.values())
    return found


@pytest.fixture(scope="module")
def solve(corpora):
    anchors = {f.qualname: (corpus, f) for corpus in corpora.values() for f in corpus.calls.graph.functions}

    def answer(kind, name, parameter=""):
        corpus, anchor = anchors[name]
        return corpus, anchor, LADDER_KINDS[kind]({}, Counter()).solve(corpus.calls, anchor, parameter)

    return answer


@pytest.mark.parametrize(
    ("asked", "gold", "neutral"),
    [
        (("callers", "grind_grain"), "open_mill run_year run_week", "run_shift run_shift.late_batch"),
        (("callers", "Sieve.shake_mesh"), "sift_flour grind_grain Stone.turn_stone run_shift", "FastStone.turn_stone"),
        (("callees", "open_mill"), "grind_grain sift_flour tally Sieve.shake_mesh weigh_sack", ""),
        (("callees", "FastStone.turn_stone"), "", ""),
        (("flow", "open_mill", "wheat"), "grind_grain sift_flour Sieve.shake_mesh drop_husks", ""),
        (("flow", "grind_grain", "speed"), "sift_flour weigh_sack", ""),
        (("flow", "run_shift", "wheat"), "Stone.turn_stone Sieve.shake_mesh drop_husks", "FastStone.turn_stone"),
        (("callers", "bakeLoaf"), "startDay startYear startWeek", ""),
        (("callees", "startDay"), "bakeLoaf slideTray cool Tray.tipOut", ""),
        (("flow", "startDay", "mix"), "bakeLoaf slideTray Tray.tipOut stackRack", ""),
        (("flow", "startYear", "mix"), "", "startDay bakeLoaf slideTray Tray.tipOut stackRack"),
    ],
)
def test_gold_and_neutral(solve, asked, gold, neutral):
    _, anchor, answer = solve(*asked)
    assert {function.qualname for function in answer.gold} == set(gold.split()) and answer.fault is None
    assert {function.qualname for function in answer.neutral - {anchor}} == set(neutral.split())


def test_a_parameter_that_is_rebound_is_not_asked_about(solve):
    assert solve("flow", "run_week", "wheat")[2].fault == "the parameter is rebound"


@pytest.mark.parametrize(
    ("asked", "shown", "left_out"),
    [
        (
            ("callers", "grind_grain"),
            ["from .stones import grind_grain", "import os, sys"],
            ["def tally", "class Stone"],
        ),
        (
            ("callees", "run_shift"),
            ["self.sieve = Sieve()", "class Sieve:"],
            ["FastStone", "def weigh_sack", "import os"],
        ),
        (("callers", "Tray.tipOut"), ["constructor(private tray: Tray) {}"], ["stackRack(item", "export *"]),
        (("callers", "bakeLoaf"), ['export * from "./oven";'], ["class Oven"]),
    ],
)
def test_the_evidence_is_what_resolves_the_calls(solve, asked, shown, left_out):
    corpus, anchor, answer = solve(*asked)
    pieces = Evidence(corpus).of_question([anchor, *answer.gold], answer.calls)
    text = "".join(piece.file.data[piece.start : piece.end].decode() for piece in pieces)
    assert [part for part in shown if part not in text] == [] and [part for part in left_out if part in text] == []


def test_a_name_keeps_its_spelling_if_a_variable_or_a_keyword_has_it_too(corpora):
    names = replaceable_names(corpora["python"])
    assert {"grind_grain", "turn_stone", "tally", "late_batch"} <= names
    assert not names & {"close_mill", "__init__"}
    assert replaceable_names(corpora["typescript"]) & {"throw", "tipOut"} == {"tipOut"}


@pytest.fixture(scope="module")
def shown(corpora):
    projects = {}
    for name, corpus in corpora.items():
        names = new_names(corpus, name_pool([corpus], random.Random(0)), random.Random(0))
        projects[name] = ShownProject(corpus, names, True, len)
    return projects


def whole(project, path):
    file = project.corpus.files[path]
    return project.excerpt(file, [piece for piece in file.pieces if piece.literal is None])


def test_names_are_shared_but_never_within_a_file_or_a_class_family(shown):
    project = shown["python"]
    assert max(Counter(project.names.values()).values()) >= 4
    for outline in project.corpus.tree.outlines.values():
        met = {f.name for f in outline.functions if f.owner is None} | set(outline.imports)
        renamed = [project.names[name] for name in met if name in project.names]
        assert len(renamed) == len(set(renamed))


def test_comments_go_and_prose_in_strings_stays(shown):
    names, text = shown["python"].names, whole(shown["python"], "mill/stones.py")
    assert "#" not in text and '"""' not in text and "import os, sys\n" in text
    assert f'f"{names["grind_grain"]}: {{{names["tally"]}(1)}} to tally"' in text
    names, text = shown["typescript"].names, whole(shown["typescript"], "src/oven.ts")
    assert "/*" not in text and "//" not in text and "heat = 1 ) {" in text
    assert f"`to cool ${{{names['cool']}(heat)}} loaves`" in text


def test_a_comment_in_an_interface_goes_too():
    text = "interface Loaf {\n  /** in grams */\n  weight?: number // baked\n}\n"
    corpus = LadderCorpus("toy", CodeTree(BUILDER_LANGUAGES["typescript"], {"loaf.ts": text}))
    assert corpus.tree.texts == {"loaf.ts": "interface Loaf {\n  weight?: number\n}\n"}


def test_any_excerpt_parses(shown):
    rng = random.Random(0)
    for project in shown.values():
        for file in project.corpus.files.values():
            showable = [piece for piece in file.pieces if piece.nodes]
            for _ in range(20):
                chosen = rng.sample(showable, rng.randint(1, len(showable)))
                text = project.excerpt(file, {required for piece in chosen for required in piece.required})
                assert not project.corpus.language.parse(file.path, text.encode()).has_error, text
                assert project.dialect != "python" or ast.parse(text).body
