"""Reads answers that are lists of function names: the last complete one in tags, or else one in a plain form."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from lm_eval_longcode.scoring.answers import (
    ANSWER_TAG,
    TaggedText,
    is_echo,
    json_values,
    tagged_texts,
    with_echo_closed,
    without_cut_off_form,
)
from lm_eval_longcode.scoring.grades import Gold, Grade, Mark, f1_scores
from lm_eval_longcode.scoring.name_grammar import BRACKETED_FOLDER, Mention, QualifiedName, read_mention
from lm_eval_longcode.scoring.replies import FENCE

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


_MOST_LISTS = 100  # the last ones are read
_MOST_LINES = 5000  # of a loosely written list; no reply budget holds more
_LONGEST_LABEL = 200  # characters

_BRACKET = re.compile(rf"(?=[<\[\](])(?:{INSIDE_A_NAME}|(?P<bracket>[\[\]]))")
_UNFINISHED_ITEM = re.compile(r""",\s{0,20}["'`][^"'`,\n]{0,300}\Z""")
_BULLET = re.compile(r"[ \t]*(?:[-*+•]|\d+[.)])[ \t]+(.+)")
_DEF = re.compile(r"^(?:async )?def (\w+)", re.MULTILINE)
_EMPTY_LIST = re.compile(r"(?<![\w\])])\[\s*\]")
_NO_WORD_BEFORE = re.compile(r"(?:\A|\n|[.!?] )(?:```\w*)?[^\w\n]*\Z")
_NO_WORD_AFTER = re.compile(r"[^\w\n]*(?:\n|\Z)")
_AFTER_LABEL = re.compile(r"[:=][^\w]{0,20}\Z")
# The two parts of a 2-hop question, which a model may answer one by one. It names them as the question does.
_SECOND_HOP = re.compile(r"\n[^\w\n]{0,9}(?:indirect|hop.?2|2.?hop|second.hop)[^\n.]{0,30}\s*(?:```\w*\s*)?\Z", re.I)
# A plain word with a capital begins a sentence or a label, and is no function.
_SENTENCE_START = re.compile(r"\**(?:[A-Z][a-z]*|[A-Z]+)\**(?:[,:!?'’]|\.?$|\. | [^(–—-])")
_MARKED_NAME = re.compile(
    r"`[^`<\n]{1,200}`(?: \(?(?:in|from) `[^`\n]{1,200}\.\w+`)?|\*\*(?=\w*(?:[_(]|\.\w|[a-z][A-Z]))[^*`\n]{1,200}\*\*"
)


class _Listed(NamedTuple):
    """A list in brackets, or a JSON value."""

    start: int
    end: int
    mentions: list[Mention]


def _plain_answer(text: str, given: Collection[str], is_tagged: bool, beside_call: bool) -> list[Mention] | None:
    """Return the list that stands most clearly apart from the prose. One of `given` names alone is the last choice."""
    alone, labelled, in_sentences = _bracket_lists(text, is_tagged)
    lists = [*reversed(alone), *reversed(labelled), _bullet_list(text)]
    looser = () if beside_call else _looser_lists(text, in_sentences, given, is_tagged)
    for mentions in itertools.chain(lists, looser):
        if _new_names(mentions, given):
            return mentions
    return next(filter(None, lists), [] if _EMPTY_LIST.search(text) and not beside_call else None)


def _looser_lists(
    text: str, in_sentences: Sequence[list[Mention]], given: Collection[str], is_tagged: bool
) -> Iterator[list[Mention]]:
    """Yield the code blocks that hold names alone, from the last back; then what names the most within the prose."""
    blocks = FENCE.split(text)
    for block in reversed(blocks[2::4][-_MOST_LISTS:]):
        lines = [_line_items(line, is_answer=True) for line in _lines(block)]
        if all(lines):
            yield under_headings(list(itertools.chain(*lines)))
    prose = "\n".join(blocks[::4])
    by_line = [(": " in line, _line_items(line, is_tagged)) for line in _lines(prose)]
    skips_labels = not is_tagged and any(functions_of(items) for has_label, items in by_line if not has_label)
    on_lines = under_headings([m for has_label, items in by_line if not (has_label and skips_labels) for m in items])
    lists = [on_lines, [Mention("", (name,)) for name in _DEF.findall(text)], *in_sentences]
    if all(_new_names(mentions, given) < 2 for mentions in lists):
        marked = (read_mention(piece, strict=True) for piece in dict.fromkeys(_MARKED_NAME.findall(prose)))
        lists.insert(1, functions_of([mention for mention in marked if mention]))
    yield max(lists, key=lambda mentions: _new_names(mentions, given))


def _new_names(mentions: Sequence[Mention], given: Collection[str]) -> int:
    return sum(mention.parts[-1] not in given for mention in mentions)


def _lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()][:_MOST_LINES]


def _bracket_lists(text: str, is_tagged: bool) -> tuple[list[list[Mention]], ...]:
    """Return the lists that stand alone, those of quoted names after a label, and those within a sentence.

    The parts of one answer are joined: those of each file or hop, and in tags any that have a label each.
    """
    joined: list[_Listed] = []
    follows_label = False
    for listed in _all_lists(text):
        before = text[max(joined[-1].end if joined else 0, listed.start - _LONGEST_LABEL) : listed.start]
        heading = file_heading(before.rstrip().rpartition("\n")[2].lstrip("{,-* "))
        mentions = under_headings([*heading, *listed.mentions])
        has_label = _AFTER_LABEL.search(before) is not None
        is_beside = is_tagged and ((has_label and follows_label) or not before.strip(", +\n"))
        if joined and (heading or is_beside or _SECOND_HOP.search(before)):
            joined[-1] = _Listed(joined[-1].start, listed.end, joined[-1].mentions + mentions)
        else:
            joined.append(listed._replace(mentions=mentions))
        follows_label = has_label
    alone, labelled, in_sentences = [], [], []
    for start, end, mentions in joined:
        before = text[max(0, start - _LONGEST_LABEL) : start]
        ends_line = _NO_WORD_AFTER.match(text, end)
        if ends_line and _NO_WORD_BEFORE.search(before):
            alone.append(mentions)
        elif ends_line and _AFTER_LABEL.search(before) and re.search(r"""["']""", text[start:end]):
            labelled.append(mentions)
        else:
            in_sentences.append(mentions)
    return alone, labelled, in_sentences


def _all_lists(text: str) -> list[_Listed]:
    """Return the JSON values, and the innermost lists outside them, that name functions."""
    values = [_Listed(start, end, functions_of(_json_items(value))) for value, start, end in json_values(text)]
    spans = [span for span in _bracketed(text) if not any(value.start <= span[0] < value.end for value in values)]
    lists = [_Listed(start, end, _bracketed_list(text[start:end])) for start, end in spans[-_MOST_LISTS:]]
    return sorted(
        (listed for listed in values + lists if listed.mentions and not is_echo(text[listed.start : listed.end])),
        key=lambda listed: listed.start,
    )


def _bracketed(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of the innermost lists. An index such as `items[0]` is none, nor is a link."""
    start = None
    for found in _BRACKET.finditer(text):
        position = found.start()
        if found["bracket"] == "[":
            is_index = re.match(r"[\w\])]", text[position - 1 : position])
            start = None if is_index else position
        elif found["bracket"] == "]":
            if start is not None and not text.startswith("(", found.end()):
                yield start, found.end()
            start = None
    if start is not None:
        yield start, len(text)


def _bracketed_list(text: str) -> list[Mention]:
    body = text[1:].removesuffix("]")
    listed = _json_list(body) if "{" in body else plain_list(body, strict=True)
    if not listed and not text.endswith("]"):  # The budget may have cut a path in two.
        return plain_list(_UNFINISHED_ITEM.sub("", body), strict=True)
    return listed


def _json_list(body: str) -> list[Mention]:
    return next((functions_of(_json_items(value)) for value, start, _ in json_values(f"[{body}]") if not start), [])


def _bullet_list(text: str) -> list[Mention]:
    """Return the names of all bullets. A list that begins again after prose replaces the one before."""
    mentions: list[Mention] = []
    after_prose = False
    for line in _lines(text):
        bullet = _BULLET.match(line)
        items = _bullet_items(bullet[1]) if bullet else file_heading(line)
        if after_prose and functions_of(items) and items[:1] == mentions[:1]:
            mentions = []
        mentions += items
        after_prose = not bullet and not items
    return under_headings(mentions)


def _bullet_items(text: str) -> list[Mention]:
    """A bullet holds names alone, one name and a remark, or a label and names."""
    head, *rest = re.split(r":\**\s|\s[-–—]\s", text, maxsplit=1)
    is_prose = " " in text and _SENTENCE_START.match(text)
    names = [] if is_prose else read_items(head, strict=True) or read_items(head)[:1]
    if not functions_of(names) and (labelled := plain_list("".join(rest), strict=True)):
        return under_headings([*names, *labelled])
    whole = read_mention(text)
    return [whole] if len(names) == 1 and whole else names


def _line_items(line: str, is_answer: bool) -> list[Mention]:
    """Return the names of a line that holds nothing else, or nothing else after its label."""
    label, _, rest = line.strip().rpartition(": ")
    if rest.endswith(":"):
        return file_heading(line)
    listed = line if file_heading(label) or file_heading(rest) else rest
    is_prose = not is_answer and _SENTENCE_START.match(listed)
    return [] if is_prose or listed.startswith("[") or is_echo(line.rpartition("=")[2]) else read_items(listed, True)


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
    return has_tagged_answer(text) or _new_names(_untagged_answer(_plain(text), given, beside_call) or [], given) > 0


def answer_mentions(text: str, given: Collection[str] = ()) -> list[Mention] | None:
    """Return the functions that the final answer names, with their files and classes. None if it holds no list.

    `given` are the names that the question gives. A sentence that names no others is no answer.
    """
    return _final_list(_plain(text), given)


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
            names = _bare_names(_json_list(body) or plain_list(body))
            if names or _says_none(f"[{body}]"):
                return names
    mentions = _final_list(text, ())
    return None if mentions is None else _bare_names(mentions)


def _plain(text: str) -> str:
    """Return the text with ASCII punctuation, no escapes, no `<name>` tags and no cut-off copy of the form."""
    text = _ESCAPED.sub(r"\1", text.translate(_ASCII_PUNCTUATION)).replace("&quot;", '"')
    return with_echo_closed(without_cut_off_form(_NAME_IN_TAGS.sub(r"\1,", text)))


def _bare_names(mentions: Sequence[Mention]) -> list[str]:
    return [mention.parts[-1] for mention in mentions]


def _final_list(text: str, given: Collection[str]) -> list[Mention] | None:
    tagged = _tagged_answer(text, given)
    return _untagged_answer(text, given, beside_call=False) if tagged is None else tagged


def _tagged_answer(text: str, given: Collection[str]) -> list[Mention] | None:
    """Read the last complete answer in tags; or, if there is none, the last that was cut off."""
    answers: list[tuple[TaggedText, list[Mention]]] = []
    for tagged in tagged_texts(text):
        mentions = _read_tagged(tagged, given)
        if mentions is None:
            continue
        if answers and _SECOND_HOP.search(text[answers[-1][0].end : tagged.start][-_LONGEST_LABEL:]):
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
        return _plain_answer(body.strip(), given, is_tagged=False, beside_call=False)
    mentions = _plain_answer(body.strip(), given, is_tagged=True, beside_call=False) or plain_list(body)
    return mentions if mentions or _says_none(body) else None


def _untagged_answer(text: str, given: Collection[str], beside_call: bool) -> list[Mention] | None:
    """Neither a tool call nor the talk that leads to it is an answer, but a list beside it is."""
    for tagged in reversed(tagged_texts(text)):
        if tagged.closed or is_echo(tagged.text):
            text = text[: tagged.start] + text[tagged.end :]
    text = ANSWER_TAG.sub("", text)
    if _CALL.search(text):
        beside_call = True
        text = "\n\n".join(map(_before_call, _TAGGED_CALL.sub("\n", text).split("\n\n")))
    return _plain_answer(text, given, is_tagged=False, beside_call=beside_call)


def _before_call(paragraph: str) -> str:
    call = _CALL.search(paragraph)
    return paragraph[: call.start()].rpartition("\n")[0] if call else paragraph


def _says_none(body: str) -> bool:
    """Return whether an answer in which no name was found is an empty list, and not one that we cannot read."""
    words = re.findall(r"\w+", FENCE.sub("", body).lower())
    return bool(re.search(r"\[\s*\]", body)) or WORDS_FOR_NOTHING.issuperset(words)


def read_mentions(text: str, given: Collection[str] = ()) -> list[Mention] | None:
    """Return each function that a reply's answer names, once. None if the reply holds no list."""
    mentions = answer_mentions(text, given)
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
    mentions = read_mentions(text, gold.given_names)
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
