"""The LongCodeU parsers and metrics. The cases in tests/stored/replies.jsonl are invented and model-labelled."""

import json
import random
import textwrap
import time

import pytest

from benchmarks.runaway import LOOPS, runaway_reply
from lm_eval_longcode import score
from lm_eval_longcode import suites as kinds
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.scoring.grades import Gold
from lm_eval_longcode.suites.tasks import task_name
from tests.support import STORED
from tests.support.kinds import KINDS

CASES = [json.loads(line) for line in (STORED / "replies.jsonl").read_text().splitlines()]
DRAFT = "Function_names = [draft]\n```python\ndef draft(x):\n    return x\n```\nIt's `draft`, or is it?"
DRESSES = {
    "as it is": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "reasoning": lambda text: f"<think>\n{DRAFT}\n</think>\n\n{text}",
    "reasoning that the template opened": lambda text: f"{DRAFT}</think>{text}",
    "reasoning with an open fence": lambda text: f"<think>```python\nx = 1\n</think>\n{text}",
    "channels": lambda text: f"<|channel|>analysis<|message|>{DRAFT}<|channel|>final<|message|>{text}<|return|>",
    "prose": lambda text: f"Here is what I found:\n\n{text}\n\nI hope that helps." if text.endswith("```") else text,
    "no fence": lambda text: text.removeprefix("```\n").removesuffix("\n```") if text.startswith("```\n") else text,
}
ADD = "def add(a, b):\n    total = a + b\n    if total > 9:\n        total -= 1\n    return total"
SUB = "def sub(a, b):\n    left = a - b\n    return abs(left)"
OTHER_ADD = "def add(self, item):\n    self.items.append(item)\n    return len(self.items)"
GOLD = {"cu_p": ["add", "sub"], "cu_dfa": ["total = a + b", "total -= 1"], "ldu": ["Adds two numbers, and caps them."]}


def reply(kind, items):
    return kinds.KINDS[kind].format_reply(items)


def grade(kind, text, *gold, **more):
    return kinds.KINDS[kind].grade(text, Gold(*gold, **more))


def gold_of(kind):
    return GOLD.get(kind, ["add", "sub"] if "hop" in kind else [ADD])


@pytest.mark.parametrize("dress", DRESSES)
def test_every_case_scores_as_labelled(dress):
    for case in CASES:
        found = score(
            f"longcodeu_{case['task'].lower()}", DRESSES[dress](case["response"]), case.get("gold_units", case["gold"])
        )
        label = "full" if found["recall"] == found["precision"] == 1 else "zero" if found["recall"] == 0 else "partial"
        assert label == case["expect"] and (label != "partial" or found["recall"] < 1), (case["shape"], found)


@pytest.mark.parametrize(
    "written",
    [
        f"@cached\n@route(\n    '/x',\n)\n{ADD}",
        "class Sums:\n" + textwrap.indent(ADD, "    "),
        ADD.replace("\n", "\n    "),
        ADD.replace("    ", "\t"),
        ADD.replace("):\n", '):\n    """Add.\n\n```\ndef inner(): ...\n```\n    """\n# note\n\n', 1),
        ADD.replace("a + b", "a + b  # it's the sum ("),
        f"1. **add**\n   ```python\n{textwrap.indent(ADD, '   ')}\n   ```\n   It adds.",
    ],
)
def test_layout_is_normalised_away_on_both_sides(written):
    assert score("longcodeu_cu_sa", written, [ADD])["score"] == score("longcodeu_cu_sa", ADD, [written])["score"] == 1


@pytest.mark.parametrize(
    "body",
    [
        'return text.split("</think>")[-1]',
        "return text.startswith('<think>')",
        "# Drop all up to </think> here.\n    return text",
        'return """\n<think>\nplan\n</think>\n"""',
    ],
)
def test_reasoning_tags_inside_copied_code_are_code(body):
    gold = f"def strip(text):\n    {body}"
    for said in (gold, reply("cu_sa", [gold]), f"<think>Hm.</think>\n{gold}"):
        assert score("longcodeu_cu_sa", said, [gold])["score"] == 1


def test_pairing_by_name_with_namesakes_neutrals_and_repeats():
    def scores(said, gold, neutral=()):
        found = score("longcodeu_dra_t1", "\n\n".join(said), gold, neutral)
        return found["recall"], found["precision"]

    assert scores([ADD.replace("def add", "def plus")], [ADD]) == (0, 0)
    assert scores([OTHER_ADD, ADD], [ADD, OTHER_ADD]) == (1, 1)
    assert scores([SUB, textwrap.indent(f"@cached\n{OTHER_ADD}", "    ")], [SUB, OTHER_ADD]) == (1, 1)
    assert scores([ADD, ADD, ADD, ADD], [ADD, SUB]) == (0.5, 0.25)
    assert scores([SUB, ADD, SUB], [ADD], [SUB]) == scores([SUB, ADD], [ADD], ["sub"]) == (1, 1)
    assert scores([SUB], [ADD], [SUB]) == scores([OTHER_ADD], [ADD], [OTHER_ADD]) == (0, 0)
    assert scores([OTHER_ADD, ADD], [ADD], [OTHER_ADD]) == (1, 1)


@pytest.mark.parametrize(
    ("kind", "said", "recall", "precision"),
    [
        ("cu_p", "Function_names = [sub, add, sub, other]", 1, 0.5),
        ("cu_p", "**Function\\_names** = [`add`,  # first\n sub]", 1, 1),
        ("cu_p", "Function_names = [add, sub]\n" * 3 + "Function_names = [add,", 1, 1),
        ("cu_p", "The functions are:\n1. `add`\n2. `sub`", 1, 1),
        ("cu_p", "I cannot tell, sorry.", 0, 0),
        ("cu_dfa", "These lines bind it:\n- `total = a + b`\n- line 4: total  -=  1  # cap\nThat is all.", 1, 1),
        ("cu_dfa", "```python\ntotal = a + b\ntotal = a + b\nreturn total\n```", 0.5, 1 / 3),
        ("cu_dfa", "###### The extracted code line ######\ntotal = a + b\ntotal -= 1\nNo other line does.", 1, 1),
        (
            "ldu",
            "# The complete documentation\n[3] m.add(a, b)\n<BEGIN>\nAdds two numbers, and caps them.\n<END>",
            1,
            1,
        ),
    ],
)
def test_known_values(kind, said, recall, precision):
    found = score(f"longcodeu_{kind}", said, GOLD[kind])
    assert (found["recall"], found["precision"]) == pytest.approx((recall, precision))
    assert found["score"] == pytest.approx(2 * recall * precision / (recall + precision or 1))


@pytest.mark.parametrize(
    "said",
    [
        '<answer>["add", "sub"]</answer>',
        "<answer>\n- Sums.add\n- `sub()` - subtracts, then takes abs\n</answer>",
        "<answer>add, sub</answer>",
        "<answer>['pkg/sums.py:add', 'sums.py::Sums::sub(a, b)']",
        'The form is <answer>["name"]</answer>, so:\n<answer>```json\n["add", "sub", "add"]\n```</answer>',
        '```json\n{"hop_1": [{"name": "add", "file": "a.py"}], "hop_2": ["Sums#sub"]}\n```',
        "I looked at items[0].\n\n1. **add** (in sums.py)\n2. sums.ts:12: #sub",
        "* `add`: adds a, b and more\n* `sub` is called from main, twice",
        "Callers: add, sub",
        "- Direct callers: add, sub",
        "```\nadd\nsub\n```",
        "It is called by `add` and `sub()`.",
        '<tool_call>{"name": "x", "arguments": {"y": ["z"]}}</tool_call>\n["add", "sub", "unsure"]',
    ],
)
def test_call_graph_answers_as_models_write_them(said):
    assert grade("upstream_1hop", said, ["add", "#sub"], ["unsure"]).scores["exact_match"] == 1


def test_an_empty_list_is_an_answer_and_prose_is_not():
    assert grade("upstream_1hop", "<answer>[]</answer>", ["a"]).readable
    assert not grade("upstream_1hop", "I need to read more of the code.", ["a"]).readable
    assert grade("upstream_2hop", '["a", "x", "y"]', ["a", "b"], hops=[["a"], ["b"]]).scores == pytest.approx(
        {"score": 0.4, "recall": 0.5, "precision": 1 / 3, "exact_match": 0, "f1_hop_1": 0.5, "f1_hop_2": 0}
    )


@pytest.mark.parametrize("kind", KINDS)
def test_any_text_scores_between_zero_and_one(kind):
    pieces = [
        *"\"'`#()[]{}:,\\\n\n\n\t\0é",
        '"""',
        "```",
        "    ",
        "def add(",
        "<think>",
        "</think>",
        "<answer>",
        "\ud800",
    ]
    pieces += ["###### Top-1 ######", "Function_names = [", "# The complete documentation", ADD, "add", "total -= 1"]
    rng = random.Random(kind)
    for _ in range(150):
        found = score(task_name(kind), "".join(rng.choices(pieces, k=rng.randrange(30))), gold_of(kind))
        assert 0 <= min(found["recall"], found["precision"]) <= found["score"] + 1e-12 <= 1 + 1e-12


def test_a_cut_off_reply_never_gains_by_the_cut():
    whole = reply("dra_t1", [ADD, SUB])
    recalls = [score("longcodeu_dra_t1", whole[:end], [ADD, SUB])["recall"] for end in range(0, len(whole) - 5, 7)]
    assert recalls[0] == 0 and 0.5 < recalls[-1] < 1 and max(recalls) < 1


@pytest.mark.slow
@pytest.mark.parametrize("loop", LOOPS)
def test_a_megabyte_of_reply_is_scored_without_a_blow_up(loop):
    """`make bench` measures the time. This only catches a parser that turns quadratic."""
    said = runaway_reply(loop)
    for kind in ("cu_p", "cu_dfa", "dra_t1", "ldu", "upstream_1hop"):
        start = time.process_time()
        assert score(task_name(kind), said, gold_of(kind))["score"] < 0.9
        assert time.process_time() - start < 20, kind


@pytest.mark.parametrize(
    ("task", "gold", "message"),
    [("dra", [ADD], "longcodeu_dra_t1"), ("longcodeu_ldu", "a page", "list"), ("longcodeu_dra_t1", ["add"], "source")],
)
def test_wrong_arguments_are_named(task, gold, message):
    with pytest.raises(LongcodeError, match=message):
        score(task, ADD, gold)
