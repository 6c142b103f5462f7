"""Reads answers that are lists of function names."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from lm_eval_longcode.scoring.answers import (
    TaggedText,
    announces_aside,
    announces_later_hop,
    announces_new_answer,
    is_echo,
    states_intent,
    tagged_texts,
    with_echo_closed,
    without_cut_off_form,
)
from lm_eval_longcode.scoring.grades import Gold, Grade, Mark, f1_scores
from lm_eval_longcode.scoring.name_grammar import BRACKETED_FOLDER, Mention, QualifiedName, read_mention
from lm_eval_longcode.scoring.replies import FENCE, without_fences

# A model writes one of these for an empty list, but a function may have such a name too.
WORDS_FOR_NOTHING = frozenset({"none", "nothing", "null", "etc"})
_MOST_ITEMS = 20_000  # more are a loop, which scores next to nothing with or without the rest


def _angle_brackets(depth: int) -> str:
    inner = f"|{_angle_brackets(depth - 1)}" if depth else ""
    return rf'<(?!/)(?:->|-(?!>)|[^-<>"\n]{inner}){{1,80}}>'


# A comma or a bracket inside type arguments or a folder's name belongs to the name, so these are passed over.
_ANGLES = _angle_brackets(3)
INSIDE_A_NAME = rf"(?<=[\w:]){_ANGLES}|{_ANGLES}(?=::|\.\w)|{BRACKETED_FOLDER}"
_SEPARATOR = re.compile(rf"(?=[<\[(,;\n ])(?:{INSIDE_A_NAME}|\([^()\n]*\)|(?P<separator>[,;\n]| and ))")

_NUMBERING = re.compile(r"\A\d{1,4}[.)] +")
_COMMENT = re.compile(r"(?:^|(?<=[\s,]))(?:#|//)[ \t].*", re.MULTILINE)


def plain_list(body: str, strict: bool = False) -> list[Mention]:
    """Return the functions of a list that commas or line ends part. If `strict`, a list with any prose gives none."""
    return functions_of(read_items(body, strict))


def read_items(body: str, strict: bool = False) -> list[Mention]:
    """As `plain_list`, but a file with no name after it is kept, to head what follows the list."""
    pieces = [piece.strip() for piece in itertools.islice(_pieces(body), _MOST_ITEMS)]
    pieces = [piece for piece in pieces if piece.lower() not in ("", "...", "…", "etc.", "n/a")]
    if len(pieces) == 1 and pieces[0].lower().rstrip(".") in WORDS_FOR_NOTHING:
        return []
    mentions = []
    for piece in pieces:
        if piece.isidentifier():
            mentions.append(Mention("", (piece,)))
        elif mention := read_mention(_NUMBERING.sub("", piece), strict):
            mentions += [*file_heading(piece.partition(": ")[0]), mention]
        elif strict:
            return []
    return under_headings(mentions) or mentions


def _pieces(body: str) -> Iterator[str]:
    body = _COMMENT.sub("", FENCE.sub("", body))
    start = 0
    for found in _SEPARATOR.finditer(body):
        if found["separator"]:
            yield body[start : found.start()]
            start = found.end()
    yield body[start:]


def file_heading(text: str) -> list[Mention]:
    """Return the file if the text is one and nothing else, in a list that is otherwise empty."""
    mention = read_mention(text.lstrip("# ")) if "." in text else None
    return [mention] if mention and not mention.parts else []


def under_headings(mentions: Sequence[Mention]) -> list[Mention]:
    """Return the functions. One without a file gets that of the last heading before it."""
    functions = []
    path = ""
    for mention in mentions:
        if not mention.parts:
            path = mention.path
        elif path and not mention.path:
            functions.append(replace(mention, path=path))
        else:
            functions.append(mention)
    return functions


def functions_of(mentions: Sequence[Mention]) -> list[Mention]:
    return [mention for mention in mentions if mention.parts]


_NAME_KEYS = ("name", "function", "function_name", "method", "method_name")
_CLASS_KEYS = ("class", "class_name")
_FILE_KEYS = ("path", "file", "file_path", "filename")


def json_list(text: str) -> list[Mention] | None:
    if not text.startswith(("[", "{")) or is_echo(text):
        return None
    try:
        return functions_of(_json_items(json.loads(text)))
    except (ValueError, RecursionError):
        return None


def _json_items(value: object, in_file: bool = False) -> list[Mention]:
    if isinstance(value, str):
        return [Mention("", (value,))] if value.isidentifier() else read_items(value.encode(errors="replace").decode())
    if isinstance(value, list):
        return under_headings([mention for item in value for mention in _json_items(item, in_file)])
    return _object_items(value, in_file) if isinstance(value, dict) else []


def _object_items(value: Mapping[str, object], in_file: bool) -> list[Mention]:
    """An object has fields for a name, its class and its file; or its keys are labels, files, classes or names."""

    def field(keys: Sequence[str]) -> list[Mention]:
        return next((_json_items(inner) for key, inner in value.items() if key.lower() in keys and inner), [])

    mentions = field(_NAME_KEYS)
    files = [mention for mention in field(_FILE_KEYS) if mention.path]
    if not mentions:
        maps_names_to_files = not files and all(isinstance(v, str) and file_heading(v) for v in value.values())
        for key, inner in value.items():
            if heading := file_heading(key):
                mentions += under_headings([*heading, *_json_items(inner, in_file=True)])
            elif maps_names_to_files:
                mentions += under_headings([*file_heading(str(inner)), *read_items(key)])
            elif isinstance(inner, list | dict):
                is_class = in_file and key[:1].isupper()
                mentions += _in_class(_json_items(inner, in_file), read_items(key) if is_class else [])
    classes = [mention for mention in field(_CLASS_KEYS) if str(mention).lower() not in WORDS_FOR_NOTHING]
    return under_headings([*(Mention(file.path, ()) for file in files), *_in_class(mentions, classes)])


def _in_class(mentions: list[Mention], classes: Sequence[Mention]) -> list[Mention]:
    """Put the names that have no class of their own into the class, if one is given."""
    if len(classes) != 1:
        return mentions
    return [
        replace(mention, parts=classes[0].parts + mention.parts) if len(mention.parts) == 1 else mention
        for mention in mentions
    ]


MOST_LISTS = 20  # the last ones are read
_MOST_LINES = 5000  # of a loosely written list; no reply budget holds more

_BRACKET = re.compile(rf"(?=[<\[\](])(?:{INSIDE_A_NAME}|(?P<bracket>[\[\]]))")
_UNFINISHED_ITEM = re.compile(r""",\s{0,20}["'`][^"'`,\n]{0,300}\Z""")
_BULLET = re.compile(r"[ \t]*(?:[-*+•]|\d+[.)])[ \t]+(.+)")
_DEF = re.compile(r"^(?:async )?def (\w+)", re.MULTILINE)


class _Bracketed(NamedTuple):
    body: str
    start: int
    end: int
    is_closed: bool


def explicit_list(text: str, is_tagged: bool = False) -> list[Mention] | None:
    """Return the functions of a text that is JSON, or else of its last list in brackets. None if it has neither.

    Lists that stand side by side, such as one for each hop, are joined: in answer tags, or where a label says so.
    """
    text = without_fences(text)
    from_json = json_list(text)
    if from_json is not None:
        return from_json
    mentions: list[Mention] = []
    previous_end = 0
    for bracketed in list(_bracketed(text))[-MOST_LISTS:]:
        listed = _bracketed_list(bracketed)
        if not listed:
            continue
        between = text[previous_end : bracketed.start]
        previous_end = bracketed.end
        if mentions and announces_aside(between):
            continue
        heading = file_heading(between.rstrip().rpartition("\n")[2].lstrip("{,-* "))
        is_next_part = is_tagged or bool(heading) or announces_later_hop(between)
        if not is_next_part or announces_new_answer(between):
            mentions = []
        mentions += under_headings([*heading, *listed])
    return mentions or None


def loose_list(text: str, is_tagged: bool = False) -> list[Mention] | None:
    """Return the functions of a list in any form. None if the text holds no list."""
    explicit = explicit_list(text, is_tagged)
    if explicit is not None:
        return explicit
    plain = without_fences(text)
    if not is_tagged and states_intent(plain):
        return None
    mentions = _bullet_list(plain) or [Mention("", (name,)) for name in _DEF.findall(plain)] or _line_list(text)
    if mentions:
        return mentions
    return [] if any(not bracketed.body.strip() for bracketed in _bracketed(plain)) else None


def _bracketed(text: str) -> Iterator[_Bracketed]:
    """Yield the innermost lists. An index such as `items[0]` is none, and neither is a Markdown link."""
    start = None
    for found in _BRACKET.finditer(text):
        position = found.start()
        if found["bracket"] == "[":
            is_index = re.match(r"[\w\])]", text[position - 1 : position])
            start = None if is_index else position
        elif found["bracket"] == "]":
            if start is not None and not text.startswith("(", found.end()):
                yield _Bracketed(text[start + 1 : position], start, found.end(), is_closed=True)
            start = None
    if start is not None:
        yield _Bracketed(text[start + 1 :], start, len(text), is_closed=False)


def _bracketed_list(bracketed: _Bracketed) -> list[Mention] | None:
    body = bracketed.body
    if is_echo(body):
        return None
    listed = json_list(f"[{body}]") if "{" in body else plain_list(body, strict=True)
    if not listed and not bracketed.is_closed:  # The budget may have cut a path in two.
        return plain_list(_UNFINISHED_ITEM.sub("", body), strict=True)
    return listed


def _bullet_list(text: str) -> list[Mention]:
    mentions = []
    for line in [line for line in text.split("\n") if line][:_MOST_LINES]:
        bullet = _BULLET.match(line)
        mentions += _bullet_items(bullet[1]) if bullet else file_heading(line)
    return under_headings(mentions)


def _bullet_items(text: str) -> list[Mention]:
    """A bullet holds names alone, one name and a remark, or a label and names."""
    head, *rest = re.split(r":\s|\s[-–—]\s", text, maxsplit=1)
    names = read_items(head, strict=True) or read_items(head)[:1]
    if not functions_of(names) and (labelled := plain_list("".join(rest), strict=True)):
        return under_headings([*names, *labelled])
    whole = read_mention(text)
    return [whole] if len(names) == 1 and whole else names


def _line_list(text: str) -> list[Mention]:
    """Read the last code block, or else the whole text, line by line. What follows a label may be the list."""
    blocks = FENCE.split(text)[2::4]
    lines = (blocks[-1] if blocks else FENCE.sub("", text)).strip().split("\n")[-_MOST_LINES:]
    mentions = []
    for line in lines:
        label, _, rest = line.rpartition(": ")
        if line.rstrip().endswith(":"):
            mentions += file_heading(line)
        elif not is_echo(line.rpartition("=")[2]):
            mentions += read_items(line if file_heading(label) or file_heading(rest) else rest, strict=True)
    if functions_of(mentions):
        return under_headings(mentions)
    quoted = (read_mention(piece, strict=True) for piece in re.findall(r"`([^`]{1,200})`", lines[-1]))
    return [mention for mention in quoted if mention and mention.parts]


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


def read_mentions(text: str) -> list[Mention] | None:
    """Return each function that a reply's answer names, once. None if the reply holds no list."""
    mentions = answer_mentions(text)
    if mentions is None:
        return None
    return [mention for mention in dict.fromkeys(mentions) if str(mention).lower() not in WORDS_FOR_NOTHING]


def _is_neutral(mention: Mention, neutral: Sequence[QualifiedName]) -> bool:
    for function in neutral:
        # A nested function may be named without the one around it, and a constructor by its class.
        spellings = [function, function._replace(parts=function.parts[-1:])]
        if len(function.parts) > 1 and function.parts[-2][:1].isupper():
            spellings.append(function._replace(parts=function.parts[:-1]))
        if any(mention.names(spelling) for spelling in spellings):
            return True
    return False


def grade_qualified_names(text: str, gold: Gold) -> Grade:
    mentions = read_mentions(text)
    wanted = list(dict.fromkeys(map(QualifiedName.parse, gold.items)))
    neutral = [QualifiedName.parse(item) for item in gold.neutral]
    unmatched = list(wanted)
    marks = []
    # Those with a path go first, so that a bare `Class.method` cannot take the function that one of them names.
    for mention in sorted(mentions or (), key=lambda mention: not mention.path):
        named = [function for function in wanted if mention.names(function)]
        if any(function.parts == mention.parts and mention.names(function) for function in neutral):
            # What looked like a module is the function around a neutral one.
            named = [function for function in named if function.parts == mention.parts]
        new = [function for function in named if function in unmatched]
        if new:
            unmatched.remove(new[0])
            marks.append(Mark(str(new[0]), "matched", 1.0))
        elif not named:  # A second spelling of a matched function is one answer, as a repeat is.
            marks.append(Mark(str(mention), "neutral" if _is_neutral(mention, neutral) else "extra"))
    marks += [Mark(str(function), "missed") for function in unmatched]
    scores = f1_scores(marks)
    scores["exact_match"] = float(scores["score"] == 1)
    return Grade([str(mention) for mention in mentions or ()], scores, mentions is not None, marks)
