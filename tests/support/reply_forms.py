"""Ways in which a model writes a right answer. `dress` combines them at random."""

import json
import re

from lm_eval_longcode.core.layout import fenced
from lm_eval_longcode.suites import KINDS

WRONG = {
    "names": ["wrong_one", "wrong_two"],
    "lines": ["wrong_one = 1", "return wrong_two"],
    "functions": ["def wrong_one(x):\n    y = x + 1\n    return y"],
    "page": ["This page is about something else."],
}
REASONING = [
    "<think>\n{}\n</think>\n\n",
    "{}\n    * So that is it.</think>",
    "<mm:think>{}</mm:think>",
    "[THINK]{}[/THINK]",
    "<|channel>thought\n{}\n<channel|>",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>",
    "<|open|>think<|sep|>{}<|close|>think<|sep|><|open|>response<|sep|>",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "analysisWe need to look.\n{}\nDone.assistantfinal",
    "Here is my thought process:\n{}\nHere is my response:\n",
    " to=self<|message|>{}<|eom|><|start|>assistant to=user<|message|>",
]
END_TOKENS = [
    "<eos>",
    "<|im_end|>\n",
    "<|END_RESPONSE|>",
    "<turn|><eos>",
    "<｜end▁of▁sentence｜>",
    "</s>",
    "<|eot_id|>",
]
BOXES = ["<answer>{}</answer>", "<answer>\n{}\n</answer>", "<|begin_of_box|>{}<|end_of_box|>"]
CORRECTIONS = ["Wait, that is wrong. Corrected answer:", "**Final answer:**", "Actually, I misread the question."]
ECHOES = {
    "cu_p": "Function_names = [<name>, <name>, ...]",
    "cu_dfa": "###### The extracted code line ######\n<line>\n\n(and so on)",
    "dra": "###### function_1 ######\n<source>\n\n###### function_2 ######\n<source>\n\n(and so on)",
    "sre": "###### Top-1 ######\n<source>\n\n(and so on, to Top-5)",
    "ldu": "# The sequence number\n<number>\n\n# The complete documentation\n<text>",
    "hop": '<answer>["name", "name"]</answer>',
}


def numbered(source, form):
    return "\n".join(form.format(number, line) for number, line in enumerate(source.split("\n"), 98))


def without_outer_fence(text):
    return re.sub(r"(?s)\A`{3,}\w*\n(.*)\n`{3,}\Z", r"\1", text)


def code_answer(kind, items, tag, rng):
    if rng.random() < 0.15:
        value = list(items) if rng.random() < 0.5 else {f"item_{n}": item for n, item in enumerate(items, 1)}
        return fenced(json.dumps(value, indent=rng.choice([None, 2])), "json")
    prefix = rng.choice([None, None, "{}: {}", "{:>4} | {}", "{}\t{}"])
    wrapper = rng.choice(["{}", "{}", f"<{tag}>{{}}</{tag}>", f"<{tag}>\n{{}}\n</{tag}>", "fence"])
    written = []
    for item in items:
        item = numbered(item, prefix) if prefix else item
        written.append(fenced(item) if wrapper == "fence" else wrapper.format(item))
    text = kind.format_reply(written)
    if wrapper == "fence" or rng.random() < 0.5:
        text = without_outer_fence(text)
    if wrapper == "{}" and not prefix and rng.random() < 0.3:
        text = re.sub(r"(?m)^(###### [\w -]+ ######)\n", r"\1 ", text)
    return text


def answer(kind, items, rng):
    if kind.answer in ("functions", "lines"):
        return code_answer(kind, items, "source" if kind.answer == "functions" else "line", rng)
    text = kind.format_reply(items)
    if kind.answer == "page":
        bare = "The sequence number: 2\nThe complete documentation: " + items[0]
        as_json = json.dumps({"number": 2, "documentation": items[0]})
        return rng.choice(
            [text, without_outer_fence(text), kind.format_reply([f"<text>\n{items[0]}\n</text>"]), bare, as_json]
        )
    if kind.hops:
        per_hop = f"<answer>\nDirect: {json.dumps(items[:1])}\nIndirect: {json.dumps(items[1:])}\n</answer>"
        return rng.choice([text, per_hop, text.replace('"', '\\"'), text.replace(", ", "，")])
    return rng.choice([text, text.replace(", ", "，"), kind.format_reply([f"<{name}>" for name in items])])


def dress(sample, rng):
    """A right reply to the sample, in a random combination of forms."""
    kind = KINDS[sample.entry.kind]
    text, wrong = answer(kind, sample.gold, rng), kind.format_reply(WRONG[kind.answer])
    echo = next((form for key, form in ECHOES.items() if key in kind.name), None)
    is_plain_json = text.startswith("{")
    if not kind.hops and rng.random() < 0.2:
        text = rng.choice(BOXES).format(text)
    if not is_plain_json and (kind.answer != "lines" or text.startswith("```\n#")) and rng.random() < 0.3:
        text = f"{wrong}\n\n{rng.choice(CORRECTIONS)}\n\n{text}"
    if kind.answer == "functions" and sample.anchor.name and not kind.has_one_answer and rng.random() < 0.4:
        text = f"The function that was cut out is:\n{fenced(sample.anchor.text)}\nNow to the question.\n\n{text}"
    if kind.answer in ("functions", "lines") and not kind.has_one_answer and rng.random() < 0.3:
        text += f"\n\nFor comparison, I left out this one:\n{fenced(WRONG['functions'][0])}"
    if echo and rng.random() < 0.3:
        text = f"{echo}\n\n{text}" if rng.random() < 0.5 else f"{text}\n\n{echo}"
    if rng.random() < 0.5:
        text = rng.choice(REASONING).format(f"A draft:\n{wrong}\nIt's not that.") + text
    if rng.random() < 0.4:
        text += rng.choice(END_TOKENS)
    return text.replace("\n", "\r\n") if rng.random() < 0.1 else text
