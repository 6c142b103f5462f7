"""Prose before or after an answer changes no score, whatever its words mean."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lm_eval_longcode.scoring.grades import Gold
from lm_eval_longcode.suites import KINDS

ONE, TWO, SIX = (f"def {name}(x):\n    y = x + {len(name)}\n    return y" for name in ("one", "two", "other"))
NAMES, PATHS = ["load", "save", "main_"], ["p/a.py::load", "p/b.py::Cart.save", "p/a.py::main_"]
LINES = ["total = 0", "for total in rows:", "count += 1"]
PAGE = "Adds two numbers.\n\nArgs:\n    top: The largest sum."
# Each answer is partly wrong, so that its score could rise as well as fall.
GOLD = {
    "upstream_1hop": [*NAMES[:2], "missed"],
    "cu_p": [*NAMES[:2], "missed"],
    "callers": [*PATHS[:2], "p/c.py::missed"],
    "cu_dfa": [*LINES[:2], "total -= 9"],
    "dra_t1": [ONE, TWO.replace("+", "-")],
    "sre_t1": [ONE, TWO],
    "cu_sa": [ONE.replace("+", "-")],
    "ldu": [PAGE + " It is nine by default."],
}
ITEMS = {"upstream_1hop": NAMES, "cu_p": NAMES, "callers": PATHS, "cu_dfa": LINES, "cu_sa": [ONE], "ldu": [PAGE]}
ASKED = [(kind, KINDS[kind].format_reply(ITEMS.get(kind, [ONE, TWO, SIX]))) for kind in GOLD]
ASKED += [(kind, text[4:-4]) for kind, text in ASKED if text.startswith("```\n###")]
ASKED += [("cu_sa", ONE), ("ldu", f"# The complete documentation\n<text>{PAGE}</text>")]
LISTS = [
    json.dumps,
    lambda items: f"[{', '.join(items)}]",
    lambda items: f"```json\n{json.dumps(items, indent=2)}\n```",
    lambda items: json.dumps({"functions": items}),
    lambda items: "```\n" + "\n".join(items) + "\n```",
    lambda items: "\n".join(f"- {item}" for item in items),
    lambda items: "\n".join(f"{number}. `{item}` - it calls it" for number, item in enumerate(items, 1)),
    lambda items: f"The callers are [{', '.join(items)}].",
    ", ".join,
]
PLAIN = [(kind, write(ITEMS[kind])) for kind in ("upstream_1hop", "cu_p", "callers") for write in LISTS]
PLAIN += [
    ("cu_dfa", "```python\n" + "\n".join(LINES) + "\n```"),
    ("cu_dfa", "\n".join(f"- `{line}`" for line in LINES)),
    ("cu_dfa", json.dumps(LINES)),
    ("dra_t1", f"```python\n{ONE}\n```\n```python\n{TWO}\n\n{SIX}\n```"),
    ("dra_t1", json.dumps([ONE, TWO, SIX])),
]
IN_BACKTICKS = [("upstream_1hop", "It calls **`load`**, `save()`, and `main_`.")]

WORDS = ["wait", "actually", "hmm", "oops", "sorry", "no", "final answer", "correction", "excluded", "for reference"]
WORDS += ["not called", "also", "let me", "I'll", "the function is", "def", "with", "return", "analysis", "42", "不对"]
WORDS += ["e.g.", "(see above)", "</think>", "<think>", "[/THINK]", "<answer>", "</answer>", "items[0]", "[a](a.md)"]
OPENINGS = ["The", "Wait,", "Actually", "analysisResult", "Here is my thought process:", "Final answer:", "Sorry, my"]
# Things that would be an answer if the reply had no better one.
ASIDES = ["[source]", "`main`", '["main"]', "**other_one**", "`x = 1`"]
OTHER_LISTS = ['\n["main", "run"]\n', "\n- main\n- run\n", "\n```\nmain\n```\n"]


def prose(words):
    def is_mention(pieces):
        """Two answer tags around words are an answer, and so is a list after an opening one."""
        return pieces.count("<answer>") + pieces.count("</answer>") < 2

    body = st.lists(st.sampled_from(words), max_size=8).filter(is_mention).map(" word ".join)
    sentence = st.builds("{} word {} word here{}".format, st.sampled_from(OPENINGS), body, st.sampled_from(".:!?"))
    return st.lists(sentence, max_size=1).map("".join)


def assert_unchanged(kind, answer, before, after, gap):
    alone = KINDS[kind].grade(answer, Gold(GOLD[kind]))
    assert 0 < alone.scores["score"] < 1
    assert KINDS[kind].grade(gap.join([before, answer, after]), Gold(GOLD[kind])).scores == alone.scores


def examples(words):
    run = settings(max_examples=25, derandomize=True, deadline=None, database=None)
    return lambda test: run(given(before=prose(words), after=prose(words), gap=st.sampled_from(["\n", "\n\n"]))(test))


@pytest.mark.parametrize(("kind", "answer"), ASKED + PLAIN)
@examples(WORDS + ASIDES)
def test_around_an_answer_that_stands_apart(kind, answer, before, after, gap):
    assert_unchanged(kind, answer, before, after, gap)


@pytest.mark.parametrize(("kind", "answer"), IN_BACKTICKS)
@examples(WORDS)
def test_around_names_in_a_sentence(kind, answer, before, after, gap):
    assert_unchanged(kind, answer, before, after, gap)


@pytest.mark.parametrize(("kind", "answer"), ASKED[:3])
@examples(WORDS + ASIDES + OTHER_LISTS)
def test_the_asked_form_wins_over_other_lists(kind, answer, before, after, gap):
    assert_unchanged(kind, answer, before, after, gap)
