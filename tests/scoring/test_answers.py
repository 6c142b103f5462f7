"""Finding the final answer in a reply. The cases in tests/stored are invented and model-labelled."""

import json
import random
from dataclasses import replace

import pytest

from lm_eval_longcode import score
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.languages import LANGUAGES, Language
from lm_eval_longcode.scoring.grades import SCORER_VERSION
from lm_eval_longcode.scoring.name_grammar import bare_name
from lm_eval_longcode.scoring.names import answer_mentions
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.judging import grade_record, judge, result_values
from tests.support import STORED
from tests.support.golden import RECIPE
from tests.support.kinds import KINDS as V1_KINDS
from tests.support.model_server import samples_of
from tests.support.reply_forms import dress

CASES = [json.loads(line) for line in (STORED / "misread_replies.jsonl").read_text().splitlines()]
A, B, C = (f"def {name}(x):\n    y = x + {number}\n    return y" for number, name in enumerate(["one", "two", "six"]))
LINE = "###### The extracted code line ######\n"
TWICE = ["y = 1", "y += 2", "y = 1"]
PAGE = "# The sequence number\n1\n\n# The complete documentation\nAdds two numbers, and caps them at nine.\n\n"


def marked(*sources, numbers=range(1, 99)):
    return "".join(f"###### function_{n} ######\n{source}\n\n" for n, source in zip(numbers, sources, strict=False))


def judged(sample, reply):
    return judge(replace(Record.of_sample(sample), reply=reply))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["shape"])
def test_a_right_answer_scores_whatever_surrounds_it(case):
    assert score(case["task"], case["reply"], case["gold"])["score"] == case["score"]


def test_further_ways_to_write_a_right_answer():
    for line in (STORED / "right_replies.jsonl").read_text().splitlines():
        case = json.loads(line)
        assert score(case["task"], case["reply"], case["gold"])["score"] == 1, case["reply"]


@pytest.mark.parametrize("kind", V1_KINDS)
def test_a_reference_scores_one_in_any_combination_of_forms(kind):
    rng = random.Random(kind)
    for sample in samples_of([kind], 1, RECIPE):
        for _ in range(150):
            reply = dress(sample, rng)
            assert judged(sample, reply).scores["score"] == 1, reply


@pytest.mark.parametrize(
    ("kind", "reply", "gold", "recall", "precision"),
    [
        # Of several answers the last complete one counts, so a loop over whole answers neither earns nor costs.
        ("dra_t1", marked(A, B) * 2, [A, B], 1, 1),
        ("dra_t1", (marked(A, B) * 9)[:-90], [A, B], 1, 1),
        ("cu_sa", f"Final answer:\n```python\n{A}\n```\n" * 9, [A], 1, 1),
        ("cu_sa", f"<answer>{B}</answer>\n<answer>{A}</answer>", [A], 1, 1),
        ("cu_sa", "".join(f"It may be this one:\n```python\n{f}\n```\n" for f in (A, B, C)), [A], 0, 0),
        ("cu_dfa", f"```\n{LINE}z = 1\n```\nNein.\n```\n{LINE}y = 1\n```", ["y = 1"], 1, 1),
        # Within one answer, each repeat costs.
        ("dra_t1", marked(A, A, A), [A], 1, 1 / 3),
        ("cu_dfa", f"{LINE}y = 1\n\n" * 4, ["y = 1"], 1, 1 / 4),
        # So does listing everything, however it is laid out.
        ("dra_t1", marked(f"{A}\n\n{B}\n\n{C}"), [A], 1, 1 / 3),
        ("dra_t1", marked(A, B, C, numbers=[1, 1, 1]), [C], 1, 1 / 3),
        ("cu_sa", json.dumps([A, B, C]), [A], 1, 1 / 3),
        # An answer that was taken back earns nothing.
        ("dra_t1", marked(A) + "Wait, that is wrong.\n" + marked(B), [A], 0, 0),
        ("cu_sa", f"{A}\n\nActually, it is this one:\n\n{B}", [A], 0, 0),
        ("dra_t1", f"It could be:\n{A}\n\n" + marked(B), [A], 0, 0),
        ("dra_t1", marked(A, B) + "Wait, two is not called.\n" + marked(A), [A], 1, 1),
        # Where the numbers begin at 2, the item before is the first, however its marker was written.
        ("sre_t1", f"Top-1\n```python\n{A}\n```\n\n###### Top-2 ######\n```python\n{B}\n```", [A], 1, 1 / 2),
        ("dra_t1", f"Here they are.\n{A}\n\n" + marked(B, C, numbers=[2, 3]), [A, B, C], 1, 1),
        ("dra_t1", (f"function_1\n{A}\n\n" + marked(B, numbers=[2])) * 3, [A, B], 1, 1),
        ("dra_t1", f"I ruled out:\n{C}\n\nfunction_1\n{A}\n\n" + marked(B, numbers=[2]), [A, B], 1, 1),
        ("dra_t1", marked(A) + f"It is not this one:\n{C}\n\n" + marked(B, numbers=[2]), [A, B], 1, 1),
        ("cu_dfa", f"The extracted code line\ny = 1\n\n{LINE}y += 2", ["y = 1", "y += 2"], 1, 1),
        # An addition, or a repeat that was cut off, takes nothing back.
        ("dra_t1", marked(A) + "Wait, there is more.\n" + marked(B, numbers=[2]), [A, B], 1, 1),
        ("dra_t1", marked(A) + f"Now the methods.\n###### method_1 ######\n{B}", [A, B], 1, 1),
        ("cu_dfa", f"{LINE}y = 1\nWait, I missed one:\n{LINE}y += 2", ["y = 1", "y += 2"], 1, 1),
        ("dra_t1", marked(A, B) + "Let me repeat that.\n" + marked(A[:25]), [A, B], 1, 1),
        ("cu_dfa", "".join(f"{LINE}{line}\n\nIt binds y.\n\n" for line in TWICE), TWICE, 1, 1),
        ("dra_t1", f"## a.py\n{A}\n\n## In b.py\n{B}\n\n{C}", [A, B, C], 1, 1),
        ("upstream_1hop", '<answer>["a"]\nExcluded: ["b"]</answer>', ["a"], 1, 1),
        ("upstream_1hop", '<answer>["b"] Wait, no. ["a"]</answer>', ["a"], 1, 1),
        ("upstream_2hop", 'Direct: ["a"]\nIndirect: ["b"]', ["a", "b"], 1, 1),
        ("upstream_2hop", '<answer>{"hop_1": ["a"], "hop_2": ["None"]}</answer>', ["a"], 1, 1),
        ("upstream_1hop", '<answer>["name"]</answer>', ["name"], 1, 1),
    ],
)
def test_what_counts_as_the_answer(kind, reply, gold, recall, precision):
    found = score(f"{KINDS[kind].suite.name}_{kind}", reply, gold)
    assert (found["recall"], found["precision"]) == pytest.approx((recall, precision))


def test_the_last_complete_page_counts():
    gold = [PAGE.strip().rpartition("\n")[2]]
    for reply in (PAGE * 9, (PAGE * 2)[:-20], PAGE.replace("Adds", "Takes") + PAGE):
        assert score("longcodeu_ldu", reply, gold)["score"] == 1


@pytest.mark.parametrize(
    "lead", ["1", "# The sequence number", "The sequence number is 1, and this is it:\n\n# The sequence number\n1"]
)
def test_the_number_is_no_part_of_a_page(lead):
    (sample,) = samples_of(["ldu"], 1, RECIPE)
    for no_page in ("", "\n<END>", "\n\n# The complete documentation\n<text>\n"):
        assert judged(sample, lead + no_page).status == "unparsed"
    assert judged(sample, f"{lead}\n<BEGIN>\n{sample.gold[0]}\n<END>").scores["score"] == 1
    assert judged(sample, f"{lead}\n\n{sample.gold[0]}").scores["score"] == 1


@pytest.mark.parametrize(
    "reply",
    [
        'I will answer as <answer>["name", "name"]</answer>.',
        '<answer>["path::Class.method", "path::function"]</answer>',
        "No line matches.",
        "Done.",
        'It may be `send`.\n<tool_call>{"name": "read_file", "arguments": {"path": "a.py"}}</tool_call>',
        "analysisWe need the callers: [send]",
    ],
)
def test_a_reply_that_gives_no_answer_is_unparsed(reply):
    (sample,) = samples_of(["upstream_1hop"], 1, RECIPE)
    assert judged(sample, reply).status == "unparsed"


@pytest.mark.parametrize("kind", ["dra_t1", "dra_t2", "sre_t1", "sre_t2"])
def test_the_anchor_is_neutral(kind):
    (sample,) = samples_of([kind], 1, RECIPE)
    record = replace(Record.of_sample(sample), reply=KINDS[kind].format_reply([sample.anchor.text, *sample.gold]))
    assert (judge(record).scores["score"], judge(record).scorer_version) == (1, SCORER_VERSION)
    assert [mark.item for mark in grade_record(record).marks if mark.verdict != "matched"] == [sample.anchor.name]
    assert judge(replace(record, anchor_name="other")).scores["score"] < 1
    assert judged(sample, sample.anchor.text).scores["score"] == 0


def test_draws_are_averaged_and_a_failed_one_lowers_coverage():
    (sample,) = samples_of(["upstream_1hop"], 1, RECIPE)
    failed = replace(Record.of_sample(sample), status="error")
    draws = [
        replace(failed, status="ok", reply=reply, turns=n) for n, reply in enumerate([sample.reference, "", ""], 1)
    ]
    record = judge(replace(failed, other_draws=draws))
    assert (record.status, record.draw_scores, judge(record)) == ("ok", [1, 0, 0], record)
    expected = {"f1": 1 / 3, "exact_match": 1 / 3, "pass@0.5": 1 / 3, "turns": 2, "unparsed": 2 / 3, "coverage": 3 / 4}
    assert result_values(record, list(expected)) == pytest.approx(expected)


def test_items_keep_their_paths_and_classes_in_any_layout():
    items = {
        "pkg/a.py::Outer.Inner.run": "pkg/a.py::Outer.Inner.run",
        "src/a.ts::Box.#open": "src/a.ts::Box.open",
        "app/[id]/(shop)/page.tsx::Page": "app/[id]/(shop)/page.tsx::Page",
        "crate::net::send": "crate.net.send",
        "Vec<T>::push": "Vec.push",
        "Vec::<T>::new": "Vec.new",
        "<Map<K, V> as From<[(K, V); 2]>>::from": "Map.from",
        "<&'a str as Into<fn(A) -> B>>::into": "str.into",
    }
    layouts = [
        json.dumps,
        lambda chosen: f"[{', '.join(chosen)}]",
        lambda chosen: ", ".join(f"`{item}()`" for item in chosen),
        lambda chosen: "".join(f"\n- `{item}` - it calls it" for item in chosen),
    ]
    rng = random.Random(0)
    for _ in range(200):
        chosen = rng.sample(list(items), rng.randint(1, 5))
        reply = f"<answer>{rng.choice(layouts)(chosen)}</answer>"
        assert list(map(str, answer_mentions(reply))) == [items[item] for item in chosen], reply


def test_a_new_language_brings_its_suffix_and_its_way_to_write_names():
    assert bare_name("main.toy") == "toy"
    LANGUAGES.register(Language("toy", "Toy", (".toy",), "", simplify_name=lambda name: name.replace("!", "")))
    try:
        assert [bare_name(item) for item in ("main.toy", "main.toy run", "Box.run!")] == ["", "run", "run"]
    finally:
        LANGUAGES.unregister("toy")
