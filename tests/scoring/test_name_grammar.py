"""One grammar reads a name, in every list and for every task. The cases are invented and model-labelled."""

import itertools
import json

import pytest

from lm_eval_longcode import score
from lm_eval_longcode.agent.call_parsing import find_written_calls
from lm_eval_longcode.agent.wording import AGENT_RULES
from lm_eval_longcode.scoring.grades import Gold
from lm_eval_longcode.scoring.names import has_tagged_answer
from lm_eval_longcode.scoring.replies import final_text, reasoning_of
from lm_eval_longcode.suites import KINDS

GOLD = ["p/a.py::bako", "p/a.py::rimu", "p/b.py::Cart.nuvi"]
ANSWER = f"<answer>{json.dumps(GOLD)}</answer>"
SPELLINGS = [
    "{path}::{name}",
    "{path}:12: {name}",
    "{path} - {name}",
    "`{path}::{name}`",
    "path::{path}::{name}",
    "{name} (in {path})",
    "{name}() ({path}:12)",
    "{name} in {path}",
    "{name} - {path}",
    "{name} @ {path}",
    "{name}: {path}",
    "{name} (defined in {path}, line 3)",
    "`{name}` from `{path}`",
    "**{name}** (file: {path})",
]
LISTS = [
    json.dumps,
    lambda items: f"[{', '.join(items)}]",
    lambda items: "".join(f"\n- {item}" for item in items),
    lambda items: "".join(f"\n{number}. {item}" for number, item in enumerate(items, 1)),
    "\n".join,
]
FEE, TAX = "def fee(total):\n    base = total // 10\n    return max(base, 5)", "def tax(rows):\n    return len(rows)"


def assert_right_in_every_task(reply):
    assert score("codeladder_callees", reply, GOLD)["score"] == 1, reply
    for task in ("graphcode_upstream_1hop", "longcodeu_cu_p"):
        assert score(task, reply, ["bako", "rimu", "nuvi"])["score"] == 1, (task, reply)


def test_any_spelling_in_any_list():
    for spelling, write in itertools.product(SPELLINGS, LISTS):
        items = [spelling.format(path=path, name=name) for path, name in (item.split("::") for item in GOLD)]
        reply = f"<answer>{write(items)}</answer>"
        assert_right_in_every_task(reply)
        assert score("codeladder_callees", reply.replace("p/", "q/"), GOLD)["score"] == 0, reply


@pytest.mark.parametrize(
    "body",
    [
        '{"p/a.py": ["bako", "rimu"], "p/b.py": "Cart.nuvi"}',
        '{"callees": {"p/a.py": ["bako", "rimu"], "p/b.py": {"Cart": ["nuvi"]}}}',
        "{'p/a.py': ['bako', 'rimu'], 'p/b.py': ['Cart.nuvi']}",
        '[["p/a.py", "bako", "rimu"], ["p/b.py", "Cart.nuvi"]]',
        '[{"file": "p/a.py", "functions": ["bako", "rimu"]}, {"file": "p/b.py", "class": "Cart", "method": "nuvi"}]',
        '[{"path": "p/a.py", "class": null, "name": "bako"}, {"path": "p/a.py", "class": "None", "name": "rimu"},'
        ' {"path": "p/b.py", "class": "Cart", "name": "Cart.nuvi"}]',
        '{"bako": "p/a.py", "rimu": "p/a.py", "Cart.nuvi": "p/b.py"}',
        "p/a.py: bako, rimu\np/b.py: Cart.nuvi",
        "p/a.py: [bako, rimu]\np/b.py: [Cart.nuvi]",
        "- p/a.py: bako, rimu\n- Cart.nuvi",
        "- `p/a.py`\n  - bako\n  - rimu\n- `p/b.py`\n  - Cart.nuvi",
        "**p/a.py:**\n- bako\n- rimu\n\n### p/b.py\n- Cart.nuvi - called from p/a.py",
        '\\["p/a.py::bako", "p/a.py::rimu", "p/b.py::Cart.nuvi"\\]',
    ],
)
def test_names_in_groups_and_in_fields(body):
    assert_right_in_every_task(f"<answer>\n{body}\n</answer>")


@pytest.mark.parametrize(
    ("item", "gold", "verdict"),
    [
        ("p/a.py::helper::bako", "p/a.py::bako", "extra"),
        ("p/a.py::helper.<locals>.bako", "p/a.py::bako", "extra"),
        ("helper.bako (in p/a.py)", "p/a.py::bako", "extra"),
        ("p.a.helper.bako", "p/a.py::bako", "extra"),
        ("p/a.py::helper.Cart.nuvi", "p/a.py::Cart.nuvi", "extra"),
        ("p/a.ts::helper.bako", "p/a.ts::bako", "extra"),
        ("p/a.rs::helper.bako", "p/a.rs::bako", "extra"),
        ("p/a.rs::outer::bako", "p/a.rs::bako", "neutral"),
        ("p/a.py::outer.bako", "p/a.py::bako", "neutral"),
        ("p/a.rs::helper::bako", "p/a.rs::bako", "matched"),
        ("p/a.rs::inline_module::bako", "p/a.rs::bako", "matched"),
    ],
)
def test_a_nested_function_is_not_the_top_level_one(item, gold, verdict):
    neutral = ["p/a.py::outer.bako", "p/a.rs::outer.bako"]
    assert KINDS["callees"].grade(f'<answer>["{item}"]</answer>', Gold([gold], neutral)).marks[0].verdict == verdict


@pytest.mark.parametrize(
    ("kind", "form", "gold"),
    [
        ("callees", '<answer>["path::Class.method", "path::function"]</answer>', GOLD),
        ("callees", "<answer>[" + '"path::Class.method", "path::function", ' * 7, GOLD),
        ("upstream_1hop", '<answer>["name", "name"]</answer>', ["bako"]),
        ("cu_p", "Function_names = [<name>, <name>, ...]", ["bako"]),
        ("cu_dfa", "###### The extracted code line ######\n<line>\n\n" * 2 + "(and so on)", ["a = 1"]),
        ("dra_t1", "###### function_1 ######\n<source>\n\n###### function_2 ######\n<source>\n\n(and so on)", [FEE]),
        ("ldu", "# The sequence number\n<number>\n\n# The complete documentation\n<text>", ["Adds two numbers."]),
    ],
)
def test_a_copy_of_the_form_is_unparsed_wherever_it_is_cut_off(kind, form, gold):
    right = KINDS[kind].format_reply(gold)
    for end in range(len(form) + 1):
        assert not KINDS[kind].grade(form[:end], Gold(gold)).readable, form[:end]
        assert not has_tagged_answer(form[:end]), form[:end]
        assert KINDS[kind].grade(f"{right}\n\n{form[:end]}", Gold(gold)).scores["score"] == 1, form[:end]


@pytest.mark.parametrize(
    ("body", "is_readable"),
    [
        ("[]", True),
        ("None.", True),
        ('{"callers": []}', True),
        ("I could not find them", False),
        ('["the one that adds the tax"]', False),
        ('["p/a.py"]', False),
        ("[1, 2]", False),
    ],
)
def test_what_is_neither_a_name_nor_an_empty_list_is_unparsed(body, is_readable):
    for kind in ("callees", "upstream_1hop", "cu_p"):
        assert KINDS[kind].grade(f"<answer>{body}</answer>", Gold(GOLD)).readable == is_readable


@pytest.mark.parametrize(
    "reply",
    [
        f'{ANSWER}\n<reasoning>Not ["p/a.py::other"].</reasoning>\nI hope that helps.',
        f"<think>Hm.</think>{ANSWER}<thinking>So it is.</thinking><|im_end|>",
        f"{json.dumps(GOLD)}\n<reasoning>So it is.</reasoning>",
        f'<answer>["p/a.py::other"]</answer><think>No.</think>{ANSWER}',
    ],
)
def test_reasons_may_follow_the_answer(reply):
    assert_right_in_every_task(reply)
    assert ANSWER not in reasoning_of(reply)


def test_a_fence_may_close_on_the_last_line_of_the_answer():
    both = f"```python\n{FEE}```\nAnd:\n```python\n{TAX} ```\nDone."
    assert score("longcodeu_dra_t1", both, [FEE, TAX])["score"] == 1
    assert score("longcodeu_cu_dfa", "```\na = 1```\nThen:\n```\na += 2```", ["a = 1", "a += 2"])["score"] == 1
    assert score("longcodeu_ldu", "```\nAdds two numbers.```\nThat is all.", ["Adds two numbers."])["score"] == 1
    copied = 'def ask():\n    a = 1  # as in ```\n    return """Write\n    it in ```\n    please"""'
    assert score("longcodeu_cu_sa", f"```python\n{copied}```", [copied])["score"] == 1


@pytest.mark.parametrize(
    "reply",
    [
        "<|channel|>analysis<|message|>It's {other}<|end|><|start|>assistant<|channel|>commentary<|message|>{call}",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>commentary json<|message|>So:\n{call}",
        "<|channel|>commentary<|message|>{call}<|end|><|start|>assistant<|channel|>final<|message|>I asked.",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>commentary to=tool_call<|message|>{body}",
        "analysisWe need {other}.assistantcommentary{call}",
        "analysisWe look.assistantcommentaryI will look.assistantfinal{call}",
    ],
)
def test_a_call_runs_in_harmonys_commentary_and_not_in_its_analysis(reply):
    body = '{"name": "read_file", "arguments": {"path": "a.py"}}'
    call = f"<tool_call>{body}</tool_call>"
    text = final_text(reply.format(call=call, body=body, other=call.replace("a.py", "b.py")))
    calls = find_written_calls(text, AGENT_RULES).calls
    assert [(call.name, call.arguments) for call in calls] == [("read_file", {"path": "a.py"})]
