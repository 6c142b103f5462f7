"""Finds where a reply's answer stands. Only the layout decides, and never what the words around an answer mean."""

import ast
import contextlib
import itertools
import json
import keyword
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from lm_eval_longcode.scoring.replies import FENCE

T = TypeVar("T")

_MOST_TAGS = 40  # the last ones are read
ANSWER_TAG = re.compile(r"<(?P<slash>/?)(?:final_)?answer>|<\|(?:begin|(?P<end>end))_of_box\|>", re.IGNORECASE)


class TaggedText(NamedTuple):
    """What stands in `<answer>` tags, or in a model family's own box."""

    text: str
    closed: bool
    start: int  # of the opening tag
    end: int  # after the closing tag


def tagged_texts(text: str) -> list[TaggedText]:
    """Return the texts in answer tags, in order. One that is never closed runs to the next tag or to the end."""
    tags = list(ANSWER_TAG.finditer(text))[-_MOST_TAGS:]
    found = []
    for tag, following in itertools.zip_longest(tags, tags[1:]):
        if _is_closing(tag):
            continue
        end = following.start() if following else len(text)
        body = text[tag.end() : end]
        if following and _is_closing(following):
            found.append(TaggedText(body, closed=True, start=tag.start(), end=following.end()))
        elif body.strip():
            found.append(TaggedText(body, closed=False, start=tag.start(), end=end))
    return found


def _is_closing(tag: re.Match[str]) -> bool:
    return bool(tag["slash"] or tag["end"])


def answer_texts(text: str, has_one_answer: bool = False) -> list[str]:
    """Return the texts that may hold an answer of copied code: those in tags, from the last back, then the whole.

    A reader takes the first in which it finds anything.
    """
    text = without_echoes(text)
    attempts: list[str] = []
    previous_end = 0
    for tagged in tagged_texts(text):
        if _is_copied_code(text, tagged):
            continue
        if attempts and not has_one_answer and not text[previous_end : tagged.start].strip():
            attempts[-1] += f"\n{tagged.text}"  # Each item of one answer has a tag of its own.
        elif tagged.closed or not text[: tagged.start].rpartition("\n")[2].strip():  # Else it is only spoken of.
            attempts.append(tagged.text)
        previous_end = tagged.end
    return [*reversed(attempts), text]


def _is_copied_code(text: str, tagged: TaggedText) -> bool:
    """A tag is part of the code if it follows a quote, or other code on an indented line."""
    before = text[: tagged.start].rpartition("\n")[2]
    follows_indented_code = before[:1].isspace() and bool(before.strip())
    return follows_indented_code or before.endswith(("'", '"', "`"))


_PLACEHOLDER = r"<(?:source|line|number|text)>"
# A model may also use a placeholder as a tag around its answer. In a copy of the form, one of these follows it.
_AFTER_PLACEHOLDER = r"\n?\Z|\n\n|\n\(and so on|\n#{4}|\n```(?:\Z|\n\n)"
_ECHO = re.compile(rf"^[ \t]{{0,9}}#[^\n]{{0,60}}\n{_PLACEHOLDER}[ \t]*(?={_AFTER_PLACEHOLDER})", re.MULTILINE)
# The pieces of the forms in which a reply may end without having said anything.
_FORM_LINES = (
    "###### The extracted code line ######\n<line>",
    "(and so on)",
    "# The sequence number\n<number>",
    "# The complete documentation\n<text>",
    "Function_names = [",
    "<answer>",
)
_CUT_OFF_LINES = tuple(f"\n{piece[:length]}" for piece in _FORM_LINES for length in range(len(piece), 0, -1))

_WORD = re.compile(r"[^\s,\[\]\"'`\\]+")
_NAME_PLACEHOLDER = re.compile(
    r"<?(?:function_?)?name_?\d?>?|path(?:/file\.\w+)?::(?:Class\.method|Type::method|function)|\.\.\.|…"
)
_FORM_WORDS = ("name", "<name>", "path::Class.method", "path::function", "...")


def without_echoes(text: str) -> str:
    """Return the text without the markers that stand over nothing but the form's placeholder."""
    text = without_cut_off_form(text)
    return _ECHO.sub("", text) if re.search(_PLACEHOLDER, text) else text


def without_cut_off_form(text: str) -> str:
    """Return the text without a piece of the form in which it breaks off."""
    lines = f"\n{text}"
    if lines.endswith(_CUT_OFF_LINES):
        return text[: 1 - len(next(filter(lines.endswith, _CUT_OFF_LINES)))]
    before, bracket, after = text.rpartition("]")
    return before + bracket if bracket and "</answer".startswith(after) else text


def is_echo(body: str) -> bool:
    """Return whether a list only repeats the form's placeholders. `name` alone may be a real function."""
    words = _WORD.findall(body)
    return words not in ([], ["name"]) and all(map(_NAME_PLACEHOLDER.fullmatch, words))


def with_echo_closed(text: str) -> str:
    """If the text ends inside a copy of the form, close that list, so that `is_echo` knows it."""
    before, bracket, body = text.rpartition("[")
    if not bracket or "]" in body:
        return text
    *whole, last = _WORD.findall(body) or [""]
    is_form = all(map(_NAME_PLACEHOLDER.fullmatch, whole)) and any(word.startswith(last) for word in _FORM_WORDS)
    return f"{before}[...]" if is_form and "</" not in body else text


_MOST_JSON_VALUES = 20
_JSON_START = re.compile(r"""^(?: |[A-Z][\w ,']{0,60}: )?(?=\[\s{0,99}["'{\[]|\{\s{0,99}")""", re.MULTILINE)
_LONGEST_LITERAL = 20_000  # characters


def json_values(text: str, read: Callable[[object], T]) -> Iterator[tuple[int, int, T]]:
    """Yield the start, the end and the reading of each JSON list or object that begins a line or follows a label."""
    end = 0
    for start in itertools.islice(_JSON_START.finditer(text), _MOST_JSON_VALUES):
        if start.end() >= end:
            with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                value, end = _load(text, start.end())
                yield start.end(), end, read(value)


def _load(text: str, start: int) -> tuple[object, int]:
    """Return the value at `start` and its end. A list on one line may have Python's single quotes."""
    if not text.startswith("['", start):
        return json.JSONDecoder(strict=False).raw_decode(text, start)
    line = text[start : start + _LONGEST_LITERAL].partition("\n")[0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.literal_eval(line), start + len(line)


def json_strings(value: object) -> Iterator[str]:
    """Yield the strings of a JSON value in order, without its keys."""
    if isinstance(value, str):
        yield value.replace("\r\n", "\n")
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from json_strings(inner)


def expand_json(text: str, write: Callable[[object], str]) -> str:
    """Replace each of the text's JSON values by any text that `write` gives for it."""
    pieces = []
    position = 0
    for start, end, written in json_values(text, write):
        if written:
            pieces += [text[position:start], "\n", written.encode(errors="replace").decode()]
            position = end
    return "".join([*pieces, text[position:]])


_LONGEST_PROSE = 500  # characters of a line that are looked at
_STRING = re.compile(r""""[^"]*"|(?<![a-zA-Z]{2})'[^']*'""")
_WORD_PAIR = re.compile(r"\b(?=([A-Za-z][\w']*) ([A-Za-z]\w*))")
_CODE_WORDS = frozenset([*keyword.kwlist, "match", "case", "type"])
_SENTENCE_OR_LABEL = re.compile(r"[A-Za-z][.!?][*_]*$|[。，：！？]|^[*_]*[A-Z][a-z]+[,:][*_]*$")


def is_prose(line: str) -> bool:
    """Return whether a line reads as a sentence or a label, which no line of Python does."""
    code = _STRING.sub('""', line.strip()[:_LONGEST_PROSE]).partition("#")[0].rstrip()
    if _SENTENCE_OR_LABEL.search(code):
        return True
    return any(first not in _CODE_WORDS and second not in _CODE_WORDS for first, second in _WORD_PAIR.findall(code))


MARKER = re.compile(r"[ \t]*(?:\*\*)?#{4,}[^#\n]+#{4,}")
_NUMBERED_MARKER = re.compile(r"[ \t]{0,9}[#*][#* ]{0,12}(function|method|top)\\?[-_ ]?(\d{1,6})\b", re.IGNORECASE)
_HEADING = re.compile(r"#{2,4} [A-Z]")


class Copied(NamedTuple):
    """A function or a line of code that a reply holds."""

    text: str  # normalised, to compare it with other items
    start: int  # its first row
    end: int  # the row after it


class _Candidate(NamedTuple):
    """An item, and what stands between it and the one before."""

    position: int  # among the reply's items
    text: str
    is_marked: bool  # whether it stands under a marker, such as `###### function_1 ######`
    number: tuple[bool, int] | None  # whether its marker is a method's, which may be counted apart, and its number
    after_prose: bool
    after_break: bool  # a heading; or, before a marker, a paragraph of prose
    in_new_block: bool  # its marker stands in another code block


def final_items(lines: Sequence[str], items: Sequence[Copied], has_one_answer: bool = False) -> list[int]:
    """Return the positions of the items of the last complete answer. A form that asks for one has no markers."""
    ends = [0, *(item.end for item in items)]
    candidates = [
        _candidate(position, item, lines[ends[position] : item.start], has_one_answer)
        for position, item in enumerate(items)
    ]
    *earlier, last = _attempts(_under_markers(_with_first_numbers(candidates)) or candidates, has_one_answer)
    return [candidate.position for candidate in (earlier[-1] if earlier and _breaks_off(last, earlier[-1]) else last)]


def _candidate(position: int, item: Copied, lines_before: Sequence[str], has_one_answer: bool) -> _Candidate:
    is_marked = after_prose = after_heading = after_paragraph = False
    number = None
    fences = 0
    for previous, line in itertools.pairwise(["code", *lines_before]):
        numbered = _NUMBERED_MARKER.match(line)
        if FENCE.match(line):
            fences += not is_marked
        elif not has_one_answer and (numbered or MARKER.match(line)):
            is_marked = True
            number = (numbered[1].lower() == "method", int(numbered[2])) if numbered else None
        elif _HEADING.match(line):
            after_prose = True
            after_heading = ".py" not in line  # One answer may be grouped by file.
        elif line and not line.startswith(("#", "    ", "\t")) and is_prose(line):
            after_prose = True
            after_paragraph |= not is_marked and not previous.strip()
    after_break = after_heading or (is_marked and after_paragraph)
    return _Candidate(position, item.text, is_marked, number, after_prose, after_break, is_marked and fences > 1)


def _with_first_numbers(candidates: Sequence[_Candidate]) -> Iterator[_Candidate]:
    """A model may misspell its first marker, or leave it out. So where a 2 follows no 1, the item before it is 1."""
    latest = 0
    for candidate, following in itertools.zip_longest(candidates, candidates[1:]):
        is_method, next_number = following.number if following and following.number else (False, 0)
        if next_number == 2 and latest != 1 and not candidate.number:
            candidate = candidate._replace(is_marked=True, number=(is_method, 1))
        latest = candidate.number[1] if candidate.number else latest
        yield candidate


def _under_markers(candidates: Iterable[_Candidate]) -> list[_Candidate]:
    """Return what follows a marker, up to the next prose."""
    marked = []
    is_answer = False
    for candidate in candidates:
        is_answer = candidate.is_marked or (is_answer and not candidate.after_prose)
        if is_answer:
            marked.append(candidate)
    return marked


def _attempts(candidates: Sequence[_Candidate], has_one_answer: bool) -> list[list[_Candidate]]:
    attempts: list[list[_Candidate]] = []
    numbers: set[tuple[bool, int]] = set()  # of the current attempt
    for candidate, following in itertools.zip_longest(candidates, candidates[1:]):
        if not attempts:
            starts_again = True
        elif candidate.number:  # A model that numbers every item 1, with no word between them, gives one answer.
            is_first_again = candidate.number[1] == 1 and candidate.number in numbers
            starts_again = is_first_again and (len(numbers) > 1 or candidate.after_prose)
        else:
            opens_list = following is not None and not following.after_prose
            starts_again = candidate.after_prose and (has_one_answer or _is_anew(candidate, opens_list, attempts[-1]))
        if starts_again:
            attempts.append([])
            numbers.clear()
        attempts[-1].append(candidate)
        if candidate.number:
            numbers.add(candidate.number)
    return attempts


def _is_anew(candidate: _Candidate, opens_list: bool, attempt: Sequence[_Candidate]) -> bool:
    """Whether an item without a number, after prose, begins another answer. The prose may also be a remark."""
    if candidate.in_new_block or (opens_list and candidate.after_break):
        return True
    # One answer may hold a line twice.
    remarks_on_each = candidate.is_marked and len(attempt) > 1 and attempt[-1].after_prose and not opens_list
    return candidate.text == attempt[0].text and not remarks_on_each


def _breaks_off(last: Sequence[_Candidate], previous: Sequence[_Candidate]) -> bool:
    """Whether the last attempt repeats the one before, until the budget ends it."""
    texts, previous_texts = ([candidate.text for candidate in attempt] for attempt in (last, previous))
    is_repeat = "\n".join(previous_texts).startswith("\n".join(texts))
    return is_repeat and (not last[0].after_prose or texts[-1] not in previous_texts)
