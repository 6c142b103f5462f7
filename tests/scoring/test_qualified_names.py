"""How CodeLadder's answers are read and scored."""

import json
import random

import pytest

from lm_eval_longcode import score
from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.languages.outline import FileOutline
from lm_eval_longcode.scoring.grades import Gold
from lm_eval_longcode.scoring.names import answer_mentions, answer_names
from lm_eval_longcode.suites import KINDS

METHOD, FUNCTION = "shop/src/shop/till.py::Till.bako", "shop/src/shop/tax.py::bako"
NEUTRAL = ["shop/src/shop/till.py::Till.__init__", "shop/src/shop/tax.py::rimu.inner"]


def answer(*items):
    return f"<answer>{json.dumps(items)}</answer>"


def verdict(item, gold):
    return KINDS["callers"].grade(answer(item), Gold([gold], NEUTRAL)).marks[0].verdict


@pytest.mark.parametrize(
    ("gold", "item", "wanted"),
    [
        (METHOD, METHOD, "matched"),
        (METHOD, "Till.bako", "matched"),
        (METHOD, "till.py::Till::bako()", "matched"),
        (METHOD, "./shop/till.py:Till.bako", "matched"),
        (METHOD, "shop.till.Till.bako", "matched"),
        (METHOD, "bako", "extra"),
        (METHOD, "till.py::bako", "extra"),
        (METHOD, "Bell.bako", "extra"),
        (METHOD, "tax.py::Till.bako", "extra"),
        (METHOD, "ill.py::Till.bako", "extra"),
        (METHOD, "tax.Till.bako", "extra"),
        (FUNCTION, "tax.py::bako", "matched"),
        (FUNCTION, "shop\\tax.py::bako", "matched"),
        (FUNCTION, "shop/tax.py:12: bako", "matched"),
        (FUNCTION, "shop.tax.bako", "matched"),
        (FUNCTION, "bako", "extra"),
        (FUNCTION, "other/tax.py::bako", "extra"),
        (FUNCTION, "tax.py::Till.bako", "extra"),
        (FUNCTION, "till.py::Till", "neutral"),
        (FUNCTION, "Till.__init__", "neutral"),
        (FUNCTION, "tax.py::inner", "neutral"),
        (FUNCTION, "tax.py::rimu.<locals>.inner", "neutral"),
        (FUNCTION, "tax.py::rimu", "extra"),
        ("shop/shop/__init__.py::bako", "shop.bako", "matched"),
        ("web/app/(shop)/[id]/my page.tsx::Cart.#bako", "web/app/(shop)/[id]/my page.tsx::Cart.#bako", "matched"),
        ("web/src/cart.ts::Cart.#bako", "cart.ts::Cart#bako", "matched"),
        ("web/src/cart.ts::bako", "cart.tsx::bako", "extra"),
    ],
)
def test_a_name_counts_if_it_is_right_and_its_path_ends_the_true_one(gold, item, wanted):
    assert verdict(item, gold) == wanted


def test_known_scores():
    def f1(*items):
        return score("codeladder_callers", answer(*items), [METHOD, FUNCTION], NEUTRAL)["score"]

    assert f1(METHOD, FUNCTION, *NEUTRAL) == f1(METHOD, "Till.bako", FUNCTION, FUNCTION) == 1
    assert (f1(METHOD), f1(METHOD, "a.py::wrong"), f1()) == (2 / 3, 0.5, 0)
    twins = ["a/one.py::Till.bako", "a/two.py::Till.bako"]
    assert score("codeladder_flow", answer("Till.bako", twins[0]), twins)["score"] == 1
    assert score("codeladder_flow", answer("Till.bako"), twins)["recall"] == 0.5


def test_an_echo_of_the_form_is_no_answer():
    form = answer("path::Class.method", "path::function")
    assert not KINDS["find"].grade(f"I will answer as {form}.", Gold([METHOD])).readable
    assert score("codeladder_find", f"{answer(METHOD)}\nThat is the form {form}.", [METHOD])["score"] == 1


def test_any_text_scores_between_zero_and_one_and_order_never_matters():
    rng = random.Random(0)
    pieces = [*"\"'`#()[]{}<>:,./\\\n \0é", "::", "<answer>", "</answer>", ".py", "Till", "bako", METHOD, FUNCTION]
    for _ in range(500):
        reply = "".join(rng.choices(pieces, k=rng.randrange(25)))
        assert 0 <= score("codeladder_callees", reply, [METHOD, FUNCTION], NEUTRAL)["score"] <= 1
    items = [METHOD, "Till.bako", "tax.py::bako", "x.py::y", *NEUTRAL]
    found = {
        score("codeladder_callees", answer(*rng.sample(items, 6)), [METHOD, FUNCTION], NEUTRAL)["score"]
        for _ in range(30)
    }
    assert found == {0.8}


@pytest.mark.parametrize(
    ("language", "text", "wanted"),
    [
        (
            "python",
            "class A:\n    def m(\n        self,\n    ):\n        def inner(): ...\nasync def f(): ...",
            "A.m f",
        ),
        ("typescript", "export class A {\n  async m(\n  ) {\n    if (x) {\n    }\n  }\n}\nconst f = () => 1", "A.m f"),
    ],
)
def test_the_pattern_that_lists_a_files_functions(language, text, wanted):
    found = FileOutline(text, LANGUAGES[language]).functions
    assert [".".join([*definition.classes, definition.name]) for definition in found] == wanted.split()


@pytest.mark.parametrize("path", ["mill/day.py", "src/app/page.ts", "src/till.rs"])
def test_a_list_that_the_budget_cut_off_keeps_its_whole_names(path):
    gold = [f"{path}::Stone.turn", f"{path}::tally"]
    reply = json.dumps([*gold, f"{path}::Sieve.shake"])
    for end in range(len(json.dumps(gold)) - 1, len(reply)):
        assert set(gold) <= set(map(str, answer_mentions(f"<answer>{reply[:end]}") or [])), reply[:end]


def test_a_list_of_bare_names_that_is_cut_off_after_a_quote_keeps_them():
    assert answer_names('<answer>["turn", "tally", "') == ["turn", "tally"]


def test_tags_that_hold_nothing_are_no_answer():
    assert answer_names("<answer>\n\n<answer>\n\n<answer>\n") is None
    assert answer_names("<answer>\nanswer\n") == ["answer"]
