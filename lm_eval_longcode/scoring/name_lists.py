"""Reads a list of function names in the plain forms: JSON, brackets, bullets, lines, and names in backticks."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from lm_eval_longcode.scoring.answers import is_echo, json_values
from lm_eval_longcode.scoring.name_grammar import BRACKETED_FOLDER, Mention, read_mention
from lm_eval_longcode.scoring.replies import FENCE

# A model writes one of these for an empty list, but a function may have such a name too.
WORDS_FOR_NOTHING = frozenset({"none", "nothing", "null", "etc"})
_MOST_ITEMS = 20_000  # more are a loop, which scores next to nothing with or without the rest


def _angle_brackets(depth: int) -> str:
    inner = f"|{_angle_brackets(depth - 1)}" if depth else ""
    return rf'<(?!/)(?:->|-(?!>)|[^-<>"\n]{inner}){{1,80}}>'


# A comma or a bracket inside type arguments or a folder's name belongs to the name, so these are passed over.
_ANGLES = _angle_brackets(3)
_INSIDE_A_NAME = rf"(?<=[\w:]){_ANGLES}|{_ANGLES}(?=::|\.\w)|{BRACKETED_FOLDER}"
_SEPARATOR = re.compile(rf"(?=[<\[(,;\n ])(?:{_INSIDE_A_NAME}|\([^()\n]*\)|(?P<separator>[,;\n]| and ))")

_NUMBERING = re.compile(r"\A\d{1,4}[.)] +")
_COMMENT = re.compile(r"(?:^|(?<=[\s,]))(?:#|//)[ \t].*", re.MULTILINE)


def plain_list(body: str, strict: bool = False) -> list[Mention]:
    """Return the functions of a list that commas or line ends part. If `strict`, a list with any prose gives none."""
    return _functions_of(_read_items(body, strict))


def _read_items(body: str, strict: bool = False) -> list[Mention]:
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
            mentions += [*_file_heading(piece.partition(": ")[0]), mention]
        elif strict:
            return []
    return _under_headings(mentions) or mentions


def _pieces(body: str) -> Iterator[str]:
    body = _COMMENT.sub("", FENCE.sub("", body))
    start = 0
    for found in _SEPARATOR.finditer(body):
        if found["separator"]:
            yield body[start : found.start()]
            start = found.end()
    yield body[start:]


def _file_heading(text: str) -> list[Mention]:
    """Return the file if the text is one and nothing else, in a list that is otherwise empty."""
    mention = read_mention(text.lstrip("# ")) if "." in text else None
    return [mention] if mention and not mention.parts else []


def _under_headings(mentions: Sequence[Mention]) -> list[Mention]:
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


def _functions_of(mentions: Sequence[Mention]) -> list[Mention]:
    return [mention for mention in mentions if mention.parts]


_NAME_KEYS = ("name", "function", "function_name", "method", "method_name")
_CLASS_KEYS = ("class", "class_name")
_FILE_KEYS = ("path", "file", "file_path", "filename")


def _json_items(value: object, in_file: bool = False) -> list[Mention]:
    if isinstance(value, str):
        return [Mention("", (value,))] if value.isidentifier() else _read_items(value.encode(errors="replace").decode())
    if isinstance(value, list):
        return _under_headings([mention for item in value for mention in _json_items(item, in_file)])
    return _object_items(value, in_file) if isinstance(value, dict) else []


def _object_items(value: Mapping[str, object], in_file: bool) -> list[Mention]:
    """An object has fields for a name, its class and its file; or its keys are labels, files, classes or names."""

    def field(keys: Sequence[str]) -> list[Mention]:
        return next((_json_items(inner) for key, inner in value.items() if key.lower() in keys and inner), [])

    mentions = field(_NAME_KEYS)
    files = [mention for mention in field(_FILE_KEYS) if mention.path]
    if not mentions:
        maps_names_to_files = not files and all(isinstance(v, str) and _file_heading(v) for v in value.values())
        for key, inner in value.items():
            if heading := _file_heading(key):
                mentions += _under_headings([*heading, *_json_items(inner, in_file=True)])
            elif maps_names_to_files:
                mentions += _under_headings([*_file_heading(str(inner)), *_read_items(key)])
            elif isinstance(inner, list | dict):
                is_class = in_file and key[:1].isupper()
                mentions += _in_class(_json_items(inner, in_file), _read_items(key) if is_class else [])
    classes = [mention for mention in field(_CLASS_KEYS) if str(mention).lower() not in WORDS_FOR_NOTHING]
    return _under_headings([*(Mention(file.path, ()) for file in files), *_in_class(mentions, classes)])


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

_BRACKET = re.compile(rf"(?=[<\[\](])(?:{_INSIDE_A_NAME}|(?P<bracket>[\[\]]))")
_UNFINISHED_ITEM = re.compile(r""",\s{0,20}["'`][^"'`,\n]{0,300}\Z""")
_BULLET = re.compile(r"[ \t]*(?:[-*+•]|\d+[.)])[ \t]+(.+)")
_DEF = re.compile(r"^(?:async )?def (\w+)", re.MULTILINE)
EMPTY_LIST = re.compile(r"(?<![\w\])])\[\s*\]")
_NO_WORD_BEFORE = re.compile(r"(?:\A|\n|[.!?] )(?:```\w*)?[^\w\n]*\Z")
_NO_WORD_AFTER = re.compile(r"[^\w\n]*(?:\n|\Z)")
_AFTER_LABEL = re.compile(r"[:=][^\w]{0,20}\Z")
# The two parts of a 2-hop question, which a model may answer one by one. It names them as the question does.
_SECOND_HOP = re.compile(r"\n[^\w\n]{0,9}(?:indirect|hop.?2|2.?hop|second.hop)[^\n.]{0,30}\s*(?:```\w*\s*)?\Z", re.I)
# A plain word with a capital begins a sentence or a label, and is no function.
_SENTENCE_START = re.compile(r"\**(?:[A-Z][a-z]*|[A-Z]+)\**(?:[,:!?'’]|\.?$|\. | [^(–—-])")
_MARKED_NAME = re.compile(
    r"`[^`<\n]{1,200}`(?: \(?(?:in|from) `[^`\n]{1,200}\.\w+`)?|(?<![\w.])[\w.]{1,200}\(\)"
    # Bold type may be mere emphasis, so the name must look like code, or be one of a row.
    r"|\*\*(?=\w{0,200}(?:[_(]|\.\w|[a-z][A-Z]|\*\*(?:,|,? and) \*\*))[^*`\n]{1,200}\*\*"
    r"|(?:(?<=\*\*, )|(?<=\*\* and )|(?<=\*\*, and ))\*\*\w{1,200}\*\*"
)


class _Listed(NamedTuple):
    """A list in brackets, or a JSON value."""

    start: int
    end: int
    mentions: list[Mention]


def plain_answer(text: str, given: Collection[str], is_tagged: bool, beside_call: bool) -> list[Mention] | None:
    """Return the list that stands most clearly apart from the prose. One of `given` names alone is the last choice."""
    alone, labelled, in_sentences = _bracket_lists(text, is_tagged)
    lists = [*reversed(alone), *reversed(labelled), _bullet_list(text)]
    looser = () if beside_call else _looser_lists(text, in_sentences, given, is_tagged)
    for mentions in itertools.chain(lists, looser):
        if count_new(mentions, given):
            return mentions
    return next(filter(None, lists), [] if EMPTY_LIST.search(text) and not beside_call else None)


def _looser_lists(
    text: str, in_sentences: Sequence[list[Mention]], given: Collection[str], is_tagged: bool
) -> Iterator[list[Mention]]:
    """Yield the code blocks that hold names alone, from the last back; then what names the most within the prose."""
    blocks = FENCE.split(text)
    for block in reversed(blocks[2::4][-_MOST_LISTS:]):
        lines = [_line_items(line, is_answer=True) for line in _lines(block)]
        if all(lines):
            yield _under_headings(list(itertools.chain(*lines)))
    prose = "\n".join(blocks[::4])
    by_line = [(": " in line, _line_items(line, is_tagged)) for line in _lines(prose)]
    skips_labels = not is_tagged and any(_functions_of(items) for has_label, items in by_line if not has_label)
    on_lines = _under_headings([m for has_label, items in by_line if not (has_label and skips_labels) for m in items])
    lists = [on_lines, [Mention("", (name,)) for name in _DEF.findall(text)], *in_sentences]
    if all(count_new(mentions, given) < 2 for mentions in lists):
        marked = (read_mention(piece, strict=True) for piece in dict.fromkeys(_MARKED_NAME.findall(prose)))
        lists.insert(1, _functions_of([mention for mention in marked if mention]))
    yield max(lists, key=lambda mentions: count_new(mentions, given))


def count_new(mentions: Sequence[Mention], given: Collection[str]) -> int:
    return sum(mention.parts[-1] not in given for mention in mentions)


def labels_second_hop(text: str) -> bool:
    """Return whether the text between two lists makes the second a part of the same answer."""
    return _SECOND_HOP.search(text[-_LONGEST_LABEL:]) is not None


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
        heading = _file_heading(before.rstrip().rpartition("\n")[2].lstrip("{,-* "))
        mentions = _under_headings([*heading, *listed.mentions])
        has_label = _AFTER_LABEL.search(before) is not None
        is_beside = is_tagged and ((has_label and follows_label) or not before.strip(", +\n"))
        if joined and (heading or is_beside or labels_second_hop(before)):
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
    values = [_Listed(start, end, _functions_of(items)) for start, end, items in json_values(text, _json_items)]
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
    listed = json_list(body) if "{" in body else plain_list(body, strict=True)
    if not listed and not text.endswith("]"):  # The budget may have cut a path in two.
        return plain_list(_UNFINISHED_ITEM.sub("", body), strict=True)
    return listed


def json_list(body: str) -> list[Mention]:
    """Return the functions of what stands between the brackets of a JSON list."""
    return next((_functions_of(items) for start, _, items in json_values(f"[{body}]", _json_items) if not start), [])


def _bullet_list(text: str) -> list[Mention]:
    """Return the names of all bullets. A list that begins again after prose replaces the one before."""
    mentions: list[Mention] = []
    after_prose = False
    for line in _lines(text):
        bullet = _BULLET.match(line)
        items = _bullet_items(bullet[1]) if bullet else _file_heading(line)
        if after_prose and _functions_of(items) and items[:1] == mentions[:1]:
            mentions = []
        mentions += items
        after_prose = not bullet and not items
    return _under_headings(mentions)


def _bullet_items(text: str) -> list[Mention]:
    """A bullet holds names alone, one name and a remark, or a label and names."""
    head, *rest = re.split(r":\**\s|\s[-–—]\s", text, maxsplit=1)
    is_prose = " " in text and _SENTENCE_START.match(text)
    names = [] if is_prose else _read_items(head, strict=True) or _read_items(head)[:1]
    if not _functions_of(names) and (labelled := plain_list("".join(rest), strict=True)):
        return _under_headings([*names, *labelled])
    whole = read_mention(text)
    return [whole] if len(names) == 1 and whole else names


def _line_items(line: str, is_answer: bool) -> list[Mention]:
    """Return the names of a line that holds nothing else, or nothing else after its label."""
    label, _, rest = line.strip().replace(":** ", ": ").rpartition(": ")
    if rest.endswith(":"):
        return _file_heading(line)
    listed = line if _file_heading(label) or _file_heading(rest) else rest
    is_prose = not is_answer and (_SENTENCE_START.match(listed) or re.fullmatch(r"<\w+>", listed))
    return [] if is_prose or listed.startswith("[") or is_echo(line.rpartition("=")[2]) else _read_items(listed, True)
