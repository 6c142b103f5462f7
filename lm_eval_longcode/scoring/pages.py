"""Reads LDU's answer, a page of documentation, and scores it by BLEU."""

import functools
import re

from sacrebleu.metrics.bleu import BLEU

from lm_eval_longcode.scoring.answers import expand_json, json_strings, tagged_texts, without_echoes
from lm_eval_longcode.scoring.functions import with_fences_apart
from lm_eval_longcode.scoring.replies import FENCE, without_fences

_TEXT_HEADING = re.compile(
    r"^[#* \t]{0,9}the complete documentation(?:[:* \t#]*$|\**:\**[ \t]*|[ \t]*(?=<text>))"
    r"|^#{1,9} the complete documentation +(?!of\b|for\b|is\b)",
    re.IGNORECASE | re.MULTILINE,
)
_NUMBER_HEADING = re.compile(
    r"^[#* \t]{0,9}the sequence number[:* \t#]*\s*(?:<number>)?(?:[\[<]?\d+[\]>]?)?(?:</number>)?",
    re.IGNORECASE | re.MULTILINE,
)
_INTRODUCTION = re.compile(r"\s*[^\n]{1,300}:\n(?=\n|```)")
_NUMBER_ALONE = re.compile(r"\s*(?:<number>\d+</number>|\[?\d+\]?)[ \t]*(?:\n|\Z)")
_TITLE = re.compile(r"\s*\[\d+\] [\w.]+(?:\(.*)?\n")  # the line over a page in the context
_LINE_PREFIX = re.compile(r"^(?: {0,6}\d{1,6} ?[:|]|>) ?", re.MULTILINE)
_JSON_ALONE = re.compile(r'\s*(?:[^\n]{0,200}:\s*)?(?:```\w*\n)?\{\s*"')
# A runaway reply is read up to this many times the gold's length, or up to the minimum if that is more.
_MIN_CHARACTERS_READ = 20_000
_MAX_LENGTH_RATIO = 10


def page_text(text: str) -> str:
    """Return the page that the final answer copies."""
    text = _in_answer_tags(without_echoes(text))
    if len(FENCE.findall(text)) % 2:  # The open block may be closed on the last line of its text.
        text = with_fences_apart(text)
    if _JSON_ALONE.match(text) and not _TEXT_HEADING.search(text):
        text = expand_json(text, _write_page)
    before, page = _last_attempt(text)
    page = _inside_fence(before, page)
    if page.lstrip().startswith("<text>"):
        page = page.lstrip().removeprefix("<text>")
    if "</text>" in page and page.count("</text>") > page.count("<text"):
        page = page.rpartition("</text>")[0]
    page = page.partition("<END>")[0]
    page = page.partition("<BEGIN>")[2] or page
    if title := _TITLE.match(page):
        page = page[title.end() :]
    unprefixed, count = _LINE_PREFIX.subn("", page.strip())
    return without_fences(unprefixed if count == page.strip().count("\n") + 1 > 1 else page)


def _in_answer_tags(text: str) -> str:
    """A page may speak of the tags itself, so they count only around the form's heading, or the whole page."""
    for tagged in reversed(tagged_texts(text)):
        before = text[: tagged.start].rstrip()
        heading = _TEXT_HEADING.search(before[-60:])
        is_whole_page = not before or (heading is not None and heading.end() == len(before[-60:]))
        if is_whole_page or _INTRODUCTION.fullmatch(before + "\n") or _TEXT_HEADING.search(tagged.text):
            return tagged.text
    return text


def _write_page(value: object) -> str:
    longest = max(json_strings(value), key=len, default="")
    return f"# The complete documentation\n{longest}\n<END>" if longest else ""


def _last_attempt(text: str) -> tuple[str, str]:
    """Return what stands before the last complete page, and the text from that page on."""
    headings = list(_TEXT_HEADING.finditer(text))
    if len(headings) > 1:
        previous, last = headings[-2:]
        page = _NUMBER_HEADING.split(text[previous.end() : last.start()], maxsplit=1)[0]
        whole, repeat = without_fences(page), without_fences(text[last.end() :])
        is_cut_off = whole.startswith(repeat) and not whole.startswith(f"{repeat}\n\n") and whole != repeat
        if is_cut_off:
            return text[: previous.start()], page
    introduction = _INTRODUCTION.match(text)  # It may begin with the heading's words.
    start = introduction and _NUMBER_HEADING.search(text, introduction.end())
    start = start or _NUMBER_HEADING.search(text) or introduction or _NUMBER_ALONE.match(text)
    start = headings[-1] if headings else start
    return (text[: start.start()], text[start.end() :]) if start else ("", text)


def _inside_fence(before: str, page: str) -> str:
    """Return the page up to the end of the code block that it stands in, if it stands in one."""
    fences_before = FENCE.findall(before)
    if len(fences_before) % 2:
        outer = fences_before[-1]
    elif opening := FENCE.match(page.lstrip("\n")):
        outer = opening[1]
        page = page.lstrip("\n")[opening.end() :]
    else:
        return page
    # The page's own fences come in pairs. One more closes the outer block, and what follows it is talk.
    fences = [fence for fence in FENCE.finditer(page) if len(fence[1]) >= len(outer)]
    return page[: fences[-1].start()] if len(fences) % 2 else page


@functools.cache
def _metric() -> BLEU:
    return BLEU(effective_order=True)


def bleu(candidate: str, reference: str) -> float:
    """Return sacreBLEU's sentence score, from 0 to 1."""
    candidate, reference = " ".join(candidate.split()), " ".join(reference.split())
    if not candidate:
        return 0.0
    if candidate == reference:
        return 1.0
    # The excess of a runaway reply counts as matching nothing, without being read.
    kept = candidate[: max(_MIN_CHARACTERS_READ, _MAX_LENGTH_RATIO * len(reference))]
    return min(1.0, _metric().sentence_score(kept, [reference]).score / 100) * len(kept) / len(candidate)
