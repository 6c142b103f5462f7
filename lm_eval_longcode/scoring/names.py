"""Reads answers that are lists of function names: the last complete one in tags, or else one in a plain form."""

import functools
import json
import re
from collections.abc import Collection, Iterable, Sequence

from lm_eval_longcode.scoring.answers import (
    ANSWER_TAG,
    TaggedText,
    is_echo,
    tagged_texts,
    with_echo_closed,
    without_cut_off_form,
)
from lm_eval_longcode.scoring.grades import Gold, Grade, Mark, f1_scores
from lm_eval_longcode.scoring.name_grammar import Mention, QualifiedName
from lm_eval_longcode.scoring.name_lists import (
    EMPTY_LIST,
    WORDS_FOR_NOTHING,
    count_new,
    json_list,
    labels_second_hop,
    plain_answer,
    plain_list,
)
from lm_eval_longcode.scoring.replies import FENCE

_ASCII_PUNCTUATION = str.maketrans("，、；：［］【】（）＝", ",,;:[][]()=")
_ESCAPED = re.compile(r'\\([_*"\[\]<>()#])')  # for Markdown, or as inside a JSON string
_NAME_IN_TAGS = re.compile(r"<name>([^<>\n,]{1,200})</name>")
_MOST_LABELS = 20  # the last ones are read
_LABEL = re.compile(r"function[_ ]?names[*`\"]{0,2} ?[=:][*`]{0,2}\s{0,9}(?:```\w*\s+)?\[", re.IGNORECASE)
_LABEL_WITHOUT_LIST = re.compile(r"^(function_names ?= ?)\(?(\w[^\[\]()\n]*)\)?$", re.IGNORECASE | re.MULTILINE)
# A sign of a tool call, in any model family's form. agent/call_parsing.py reads them.
_CALL = re.compile(
    r"<[^<>\s]{0,20}(?:tool[_▁]?call|function_call|python_tag|invoke|function[= ])|\[TOOL_CALLS\]|\bto=functions\."
    r"""|["'](?:arguments|parameters|args)["'] ?: ?[{"']|\(path ?= ?["']|\bcall:\w+\{|(?<=\w)\s?\{\s{0,9}"path\""""
    r"|```tool_(?:code|call)|\bAction Input:|</path>"
)
_TAGGED_CALL = re.compile(r"<tool_call>(?:(?!<tool_call>).)*?</tool_call>", re.DOTALL)
_INVENTED_RESULT = re.compile(r"<(tool_result|tool_response)>.*?(?:</\1>|\Z)", re.DOTALL)
_LIST_START = re.compile(r"\s*(?:[\[{-]|```)")
_ONE_WORD = re.compile(r"""\s*\w*\s*|\W*name\W*""")  # as when a model speaks of the tags


def format_answer(names: Sequence[str]) -> str:
    """Write names in the form that `answer_names` reads."""
    return f"<answer>{json.dumps(list(names), ensure_ascii=False)}</answer>"


def has_tagged_answer(text: str) -> bool:
    """Return whether a reply answers in tags, and does not merely speak of them or echo the form."""
    return _tagged_answer(_plain(text), ()) is not None


def holds_answer(text: str, given: Collection[str], beside_call: bool = False) -> bool:
    """Return whether a reply answers in tags, or in a plain form that has a name beyond the `given` ones."""
    return has_tagged_answer(text) or count_new(_untagged_answer(_plain(text), given, beside_call) or [], given) > 0


def answer_mentions(text: str, given: Collection[str] = ()) -> list[Mention] | None:
    """Return the functions that the final answer names, with their files and classes. None if it holds no list.

    `given` are the names that the question gives. A sentence that names no others is no answer.
    """
    text = _plain(text)
    tagged = _tagged_answer(text, given)
    return _untagged_answer(text, given, beside_call=False) if tagged is None else tagged


def answer_names(text: str, given: Collection[str] = ()) -> list[str] | None:
    """Return the final answer's bare names, each once. None if the reply holds no list."""
    mentions = answer_mentions(text, given)
    return None if mentions is None else list(dict.fromkeys(_bare_names(mentions)))


def definition_names(text: str) -> list[str] | None:
    """Return the bare names of CU_P's answer, in order and with their repeats. None if the reply holds no list."""
    text = _LABEL_WITHOUT_LIST.sub(r"\1[\2]", _plain(text))
    lists = [text[label.end() :].partition("]") for label in list(_LABEL.finditer(text))[-_MOST_LABELS:]]
    # A model that repeats itself is cut off in its last list, so a closed one counts first.
    lists.sort(key=lambda listed: listed[1])
    for body, _, _ in reversed(lists):
        if not is_echo(body):
            names = _bare_names(json_list(body) or plain_list(body))
            if names or _says_none(f"[{body}]"):
                return names
    mentions = answer_mentions(text)
    return None if mentions is None else _bare_names(mentions)


def _plain(text: str) -> str:
    """Return the text with ASCII punctuation, no escapes, no `<name>` tags and no cut-off copy of the form."""
    text = _ESCAPED.sub(r"\1", text.translate(_ASCII_PUNCTUATION)).replace("&quot;", '"')
    return with_echo_closed(without_cut_off_form(_NAME_IN_TAGS.sub(r"\1,", text)))


def _bare_names(mentions: Sequence[Mention]) -> list[str]:
    return [mention.parts[-1] for mention in mentions]


def _tagged_answer(text: str, given: Collection[str]) -> list[Mention] | None:
    """Read the last complete answer in tags; or, if there is none, the last that was cut off."""
    answers: list[tuple[TaggedText, list[Mention]]] = []
    for tagged in tagged_texts(text):
        mentions = _read_tagged(tagged, given)
        if mentions is None:
            continue
        if answers and labels_second_hop(text[answers[-1][0].end : tagged.start]):
            mentions = answers.pop()[1] + mentions
        answers.append((tagged, mentions))

    def rank(answer: tuple[TaggedText, list[Mention]]) -> tuple[bool, bool, int]:
        tagged = answer[0]
        return not _ONE_WORD.fullmatch(tagged.text), tagged.closed or "]" in tagged.text, tagged.start

    return max(answers, key=rank)[1] if answers else None


def _read_tagged(tagged: TaggedText, given: Collection[str]) -> list[Mention] | None:
    body = tagged.text
    is_talk = body.strip() in ("", "and")  # of the two tags
    if is_talk or is_echo(body) or not (tagged.closed or _LIST_START.match(body)):
        return None
    if not tagged.closed:  # Prose may follow the list.
        return plain_answer(body.strip(), given, is_tagged=False, beside_call=False)
    mentions = plain_answer(body.strip(), given, is_tagged=True, beside_call=False) or plain_list(body)
    return mentions if mentions or _says_none(body) else None


def _untagged_answer(text: str, given: Collection[str], beside_call: bool) -> list[Mention] | None:
    """A tool call, the talk that leads to it and a copy of its result are no answer, but a list beside them is."""
    for tagged in reversed(tagged_texts(text)):
        if tagged.closed or is_echo(tagged.text):
            text = text[: tagged.start] + text[tagged.end :]
    text = ANSWER_TAG.sub("", _INVENTED_RESULT.sub("", text))
    if _CALL.search(text):
        beside_call = True
        text = "\n\n".join(map(_before_call, _TAGGED_CALL.sub("\n", text).split("\n\n")))
    return plain_answer(text, given, is_tagged=False, beside_call=beside_call)


def _before_call(paragraph: str) -> str:
    call = _CALL.search(paragraph)
    return paragraph[: call.start()].rpartition("\n")[0] if call else paragraph


def _says_none(body: str) -> bool:
    """Return whether an answer in which no name was found is an empty list, and not one that we cannot read."""
    words = re.findall(r"\w+", FENCE.sub("", body).lower())
    return bool(EMPTY_LIST.search(body)) or WORDS_FOR_NOTHING.issuperset(words)


def read_mentions(text: str, given: Collection[str] = ()) -> list[Mention] | None:
    """Return each function that a reply's answer names, once. None if the reply holds no list."""
    mentions = answer_mentions(text, given)
    if mentions is None:
        return None
    distinct: dict[str, Mention] = {}
    for mention in mentions:
        distinct.setdefault(str(mention), mention)
    return [mention for name, mention in distinct.items() if name.lower() not in WORDS_FOR_NOTHING]


def _is_neutral(mention: Mention, neutral: Sequence[QualifiedName]) -> bool:
    for function in neutral:
        # A nested function may be named without the one around it, and a constructor by its class.
        spellings = [function, function._replace(parts=function.parts[-1:])]
        if len(function.parts) > 1 and function.parts[-2][:1].isupper():
            spellings.append(function._replace(parts=function.parts[:-1]))
        if any(mention.names(spelling) for spelling in spellings):
            return True
    return False


@functools.lru_cache(maxsize=8192)  # A report sets many runs' replies against one gold.
def _meaning(mention: Mention, items: tuple[str, ...], neutral_items: tuple[str, ...]) -> tuple[list[str], bool]:
    """Return the gold items that a mention names, and else whether it is neutral."""
    neutral = [QualifiedName.parse(item) for item in neutral_items]
    named = [function for function in map(QualifiedName.parse, items) if mention.names(function)]
    if any(function.parts == mention.parts and mention.names(function) for function in neutral):
        # What looked like a module is the function around a neutral one.
        named = [function for function in named if function.parts == mention.parts]
    return list(map(str, named)), not named and _is_neutral(mention, neutral)


def mark_mentions(mentions: Iterable[Mention], gold: Gold) -> list[Mark]:
    items, neutral = tuple(gold.items), tuple(gold.neutral)
    unmatched = list(dict.fromkeys(str(QualifiedName.parse(item)) for item in items))
    marks = []
    # Those with a path go first, so that a bare `Class.method` cannot take the function that one of them names.
    for mention in sorted(mentions, key=lambda mention: not mention.path):
        named, is_neutral = _meaning(mention, items, neutral)
        if new := [function for function in named if function in unmatched]:
            unmatched.remove(new[0])
            marks.append(Mark(new[0], "matched", 1.0))
        elif not named:  # A second spelling of a matched function is one answer, as a repeat is.
            marks.append(Mark(str(mention), "neutral" if is_neutral else "extra"))
    return marks + [Mark(function, "missed") for function in unmatched]


def grade_qualified_names(text: str, gold: Gold) -> Grade:
    mentions = read_mentions(text, gold.given_names)
    marks = mark_mentions(mentions or (), gold)
    scores = f1_scores(marks)
    scores["exact_match"] = float(scores["score"] == 1)
    return Grade([str(mention) for mention in mentions or ()], scores, mentions is not None, marks)
