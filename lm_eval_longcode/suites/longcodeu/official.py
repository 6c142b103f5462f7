"""Makes a sample of a published LongCodeU record. Its prompt is sent as it is."""

from __future__ import annotations

import contextlib
import json
import re
from typing import Any, NamedTuple

from lm_eval_longcode.core.sample import Anchor, Entry, Sample
from lm_eval_longcode.core.splice import dedent
from lm_eval_longcode.scoring.functions import find_functions
from lm_eval_longcode.scoring.names import definition_names
from lm_eval_longcode.suites import KINDS, Kind
from lm_eval_longcode.suites.longcodeu.suite import anchor_name_in

_NAME = re.compile(r"[^\W\d][\w.]*")


def _is_source(text: Any) -> bool:
    return isinstance(text, str) and bool(find_functions(text))


def read_answer(kind: Kind, ans: Any) -> list[str]:
    """Return names, lines, sources or a page. Raise ValueError for any other shape."""
    if isinstance(ans, str) and ans.lstrip()[:1] in ("[", "{", '"'):
        with contextlib.suppress(ValueError):
            ans = json.loads(ans)
    if isinstance(ans, dict):
        ans = [_item_of_pair(kind, key, value) for key, value in ans.items()]
    elif isinstance(ans, str):
        ans = _items_of_text(kind, ans)
    if not isinstance(ans, list) or not ans or not all(isinstance(item, str) and item.strip() for item in ans):
        raise ValueError("it is no string, list of strings or dict, or it is empty")
    if kind.has_one_answer and len(ans) > 1:
        raise ValueError("it has several items, and this task has one")
    not_names = [item for item in ans if not _NAME.fullmatch(item)]
    if (kind.answer == "names" and not_names) or (kind.answer == "functions" and not all(map(_is_source, not_names))):
        raise ValueError("an item is neither a function's name nor its source")
    return [item.replace("\r\n", "\n") for item in ans]


def _items_of_text(kind: Kind, text: str) -> list[str] | None:
    if kind.answer == "page":
        return [text]
    if kind.answer == "lines":
        return [line for line in text.split("\n") if line.strip()]
    if kind.answer == "functions" and (functions := find_functions(text)):
        return [function.source for function in functions]
    return definition_names(text)


def _item_of_pair(kind: Kind, key: str, value: Any) -> Any:
    """Return the side of a dict's pair that is the answer. The other is a number, a score or a title."""
    if key.strip().isdecimal():
        return value
    if kind.answer == "page":
        return value if isinstance(value, str) and len(value) > len(key) else key
    return value if kind.answer == "functions" and _is_source(value) else key


def as_sources(items: list[str], context: str, anchor: str) -> list[str]:
    """Replace each name by all its definitions in the context, or else the anchor, or else an empty function."""
    if all(map(_is_source, items)):
        return items
    found = [find_functions(text, nested=True) for text in (context, anchor)]

    def sources(name: str) -> str:
        for functions in found:
            if same := [dedent(function.source) for function in functions if function.name == name]:
                return "\n\n".join(dict.fromkeys(same))
        return f"def {name}():\n    ..."

    return [item if _is_source(item) else sources(item.rpartition(".")[2]) for item in items]


PROMPT_VERSION = "official"
_HEADER = re.compile(r"The long Python source codes are as follows:|The multiple natural language documentations:")
_LABEL = re.compile(
    r"The given programming requirement:|The given function is:|The programming requirement of the \S+ function is:|"
    r"The target function is:|The API name:"
)


class _Parts(NamedTuple):
    preamble: str
    context: str
    question: str
    anchor: str


def make_sample(entry: Entry, prompt: str, ans: Any) -> Sample:
    kind = KINDS[entry.kind]
    parts = _split(prompt, has_anchor=kind.answer in ("functions", "page"))
    gold = shown = read_answer(kind, ans)
    anchor = Anchor(parts.anchor)
    if kind.answer == "functions":
        code, anchor_code = (text.replace("\r\n", "\n") for text in (parts.context or parts.question, parts.anchor))
        gold = as_sources(gold, code, anchor_code)
        shown = [find_functions(item)[0].source for item in gold]
        if not kind.has_one_answer:
            functions = find_functions(anchor_code)
            anchor = Anchor(parts.anchor, functions[0].name if functions else anchor_name_in(parts.question))
    return Sample(
        entry,
        preamble=parts.preamble,
        context=parts.context,
        question=parts.question,
        anchor=anchor,
        gold=tuple(gold),
        neutral=(),
        reference=kind.format_reply(shown),
    )


def _split(prompt: str, has_anchor: bool) -> _Parts:
    """A prompt is an instruction, a header, the context, a labelled anchor, and the instruction again."""
    header = _HEADER.search(prompt)
    opening = prompt[: header.start()].strip()[:120] if header else ""
    again = prompt.rfind(opening, header.end()) if header and opening else -1
    if header is None or again < 0:
        return _Parts("", "", prompt, "")
    labels = list(_LABEL.finditer(prompt, header.end(), again)) if has_anchor else []
    end, anchor = (labels[-1].start(), prompt[labels[-1].end() : again]) if labels else (again, "")
    anchor = re.sub(r"\A\s*```(?:python\n)?|```\s*\Z", "", anchor).strip("\n")
    return _Parts(prompt[: header.end()], prompt[header.end() : end], prompt[end:], anchor)
