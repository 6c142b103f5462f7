"""Reads answers that are lists of function names."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from lm_eval_longcode.scoring.answers import TaggedText, tagged_texts
from lm_eval_longcode.scoring.echoes import is_echo, with_echo_closed, without_cut_off_form
from lm_eval_longcode.scoring.mentions import Mention
from lm_eval_longcode.scoring.name_items import WORDS_FOR_NOTHING, plain_list
from lm_eval_longcode.scoring.name_json import json_list
from lm_eval_longcode.scoring.name_lists import MOST_LISTS, explicit_list, loose_list
from lm_eval_longcode.scoring.prose import announces_later_hop
from lm_eval_longcode.scoring.replies import FENCE

_ASCII_PUNCTUATION = str.maketrans("，、；：［］【】（）＝", ",,;:[][]()=")
_ESCAPED = re.compile(r'\\([_*"\[\]<>()#])')  # for Markdown, or as inside a JSON string
_NAME_IN_TAGS = re.compile(r"<name>([^<>\n,]{1,200})</name>")
_LABEL = re.compile(r"function[_ ]?names[*`\"]{0,2} ?[=:][*`]{0,2}\s{0,9}(?:```\w*\s+)?\[", re.IGNORECASE)
_LABEL_WITHOUT_LIST = re.compile(r"^(function_names ?= ?)\(?(\w[^\[\]()\n]*)\)?$", re.IGNORECASE | re.MULTILINE)
_LONE_TAG = re.compile(r"^</?answer>$", re.IGNORECASE | re.MULTILINE)  # It is no function named `answer`.
# A sign of a tool call, in any model family's form. agent/call_forms.py reads them.
_CALL = re.compile(
    r"<[^<>\s]{0,20}(?:tool[_▁]?call|function_call|python_tag|invoke|function[= ])|\[TOOL_CALLS\]|\bto=functions\."
    r"""|["'](?:arguments|parameters|args)["'] ?: ?[{"']|\(path ?= ?["']|\bcall:\w+\{|(?<=\w)\s?\{\s{0,9}"path\""""
    r"|```tool_(?:code|call)|\bAction Input:|</path>"
)


def format_answer(names: Sequence[str]) -> str:
    """Write names in the form that `answer_names` reads."""
    return f"<answer>{json.dumps(list(names), ensure_ascii=False)}</answer>"


def has_answer(text: str) -> bool:
    """Return whether an agent answers, and does not merely speak of the tag or echo the form."""
    for tagged in tagged_texts(_plain(text)):
        is_list = tagged.closed or tagged.text.lstrip().startswith(("[", "```", "-"))
        if is_list and not is_echo(tagged.text):
            return True
    return False


def answer_mentions(text: str) -> list[Mention] | None:
    """Return the functions that the final answer names, with their files and classes. None if it holds no list."""
    return _final_list(_plain(text))


def answer_names(text: str) -> list[str] | None:
    """Return the final answer's bare names, each once. None if the reply holds no list."""
    mentions = answer_mentions(text)
    return None if mentions is None else list(dict.fromkeys(_bare_names(mentions)))


def definition_names(text: str) -> list[str] | None:
    """Return the bare names of CU_P's answer, in order and with their repeats. None if the reply holds no list."""
    text = _LABEL_WITHOUT_LIST.sub(r"\1[\2]", _plain(text))
    closed = []
    unclosed = []
    for label in list(_LABEL.finditer(text))[-MOST_LISTS:]:
        end = text.find("]", label.end())
        if end < 0:
            unclosed.append(text[label.end() :])
        else:
            closed.append(text[label.end() : end])
    # A model that repeats itself is cut off in its last list, so a closed one counts first.
    for body in reversed(unclosed + closed):
        if not is_echo(body):
            names = _bare_names(json_list(f"[{body}]") or plain_list(body))
            return names if names or _says_none(body) else None
    mentions = _final_list(text)
    return None if mentions is None else _bare_names(mentions)


def _plain(text: str) -> str:
    """Return the text with ASCII punctuation, no escapes, no `<name>` tags and no cut-off copy of the form."""
    text = _ESCAPED.sub(r"\1", text.translate(_ASCII_PUNCTUATION)).replace("&quot;", '"')
    return with_echo_closed(without_cut_off_form(_NAME_IN_TAGS.sub(r"\1,", text)))


def _bare_names(mentions: Sequence[Mention]) -> list[str]:
    return [mention.parts[-1] for mention in mentions]


def _final_list(text: str) -> list[Mention] | None:
    all_tagged = tagged_texts(text)
    answers = [tagged for tagged in all_tagged if not is_echo(tagged.text)]
    if answers:
        return _tagged_list(text, answers)
    for echo in reversed(all_tagged):
        text = text[: echo.start] + text[echo.end :]
    if not _CALL.search(text):
        return loose_list(_LONE_TAG.sub("", text))
    # Neither a call nor the talk that leads to it is an answer, but a list after it is.
    _, last_call_end, rest = text.rpartition("</tool_call>")
    return explicit_list(rest) if last_call_end and not _CALL.search(rest) else None


def _tagged_list(text: str, answers: Sequence[TaggedText]) -> list[Mention] | None:
    """Read the last complete answer, with those before it if it is labelled as a later hop."""

    def rank(index: int) -> tuple[bool, bool, int]:
        body = answers[index].text.strip()
        return answers[index].closed or body.endswith("]"), body.strip('[]"') != "name", index

    last = first = max(range(len(answers)), key=rank)
    while first and announces_later_hop(text[answers[first - 1].end : answers[first].start]):
        first -= 1
    body = "\n".join(tagged.text for tagged in answers[first : last + 1])
    mentions = loose_list(body, is_tagged=True)
    if mentions is None and answers[last].closed:
        mentions = plain_list(body)
    return mentions if mentions or _says_none(body) else None


def _says_none(body: str) -> bool:
    """Return whether an answer in which no name was found is an empty list, and not one that we cannot read."""
    words = re.findall(r"\w+", FENCE.sub("", body).lower())
    return bool(re.search(r"\[\s*\]", body)) or WORDS_FOR_NOTHING.issuperset(words)
