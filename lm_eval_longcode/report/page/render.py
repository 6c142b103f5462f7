"""Fills the page's template, within a budget for its size."""

from __future__ import annotations

import base64
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.report.contents import Contents
from lm_eval_longcode.report.figures.pictures import Picture
from lm_eval_longcode.report.page.code import CodeRequest
from lm_eval_longcode.report.page.packing import TextLimits
from lm_eval_longcode.report.page.samples import SampleData, packed
from lm_eval_longcode.report.tables.table import Score
from lm_eval_longcode.results.headline import PERCENT
from lm_eval_longcode.suites import KINDS

MEGABYTES_A_RUN = 3.0
_SLACK = 10_000  # bytes, for the note on shortened texts and the tags around the chunks
_TINY = 100  # characters of a chunk that holds next to nothing
_BESIDE = "on request while the folder samples/ lies beside it, or always if it is made with --page-size all."
_TRIAL_STEP = 10  # chunks
# Where the whole texts do not fit the budget, the first of these that does is used.
_LIMITS = (
    TextLimits(text=16_000, minor=4000, tool_result=4000),
    TextLimits(text=8000, minor=1000, tool_result=2000),
    TextLimits(text=4000, minor=300, tool_result=1000),
    TextLimits(text=2000, minor=200, tool_result=600),
    TextLimits(text=1200, minor=150, tool_result=400),
    TextLimits(text=700, minor=100, tool_result=200),
    TextLimits(text=300, minor=60, tool_result=60),
    TextLimits(text=0, minor=0, tool_result=0),
)


class PageOptions(NamedTuple):
    megabytes_a_run: float
    code: CodeRequest | None


class RenderedPage(NamedTuple):
    html: str
    side_files: dict[str, str]  # the whole texts, if the page shortens any; it loads them on request
    notes: list[str]  # on the texts that it shortens or lacks


def render_page(
    parts: Sequence[Contents],
    pictures: Mapping[str, Sequence[Picture]],
    notes: Sequence[str],
    files: Mapping[str, bytes],
    options: PageOptions,
) -> RenderedPage:
    """Return a page that holds all of `files`, so that it can be sent alone."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.tests["score"] = lambda cell: isinstance(cell, Score)
    samples = SampleData([part.section for part in parts], options.code)
    page_notes = [note for code in samples.code.values() if (note := code.note)]
    text_files = {name: content.decode() for name, content in files.items() if not name.startswith("figures/")}
    values = {
        "parts": parts,
        "pictures": pictures,
        "notes": notes,
        "index": samples.index(),
        "files": packed(text_files),
        "kinds": KINDS,
        "percent": PERCENT,
    }
    template = environment.get_template("index.html")
    frame = template.render(values, chunks=[], code=[], page_notes=page_notes, side_prefix="")
    room = options.megabytes_a_run * 1e6 * _count_runs(parts) - len(frame.encode(errors="replace")) - _SLACK
    chunks = whole = [samples.chunk(number, TextLimits()) for number in range(samples.chunk_count)]
    code = [samples.code_chunk(number) for number in range(samples.chunk_count)]
    # The hash keeps a page from loading the texts of another report.
    prefix = f"samples/{text_hash(''.join(whole + code))[:8]}-"
    side_files = {}
    if sum(map(len, whole)) > room:
        limits, chunks = _shorten(samples, whole, room)
        page_notes.append(
            f"To keep its size down, index.html shortens texts to about {limits.text} characters, and those of perfect "
            f"replies to {limits.minor}. It shows them whole {_BESIDE}"
        )
        side_files = {f"{prefix}{n}.js": f'receiveChunk({n}, "{chunk}");\n' for n, chunk in enumerate(whole)}
    # The functions get the room that the texts leave, so they never cost a reply its end.
    room -= sum(map(len, chunks))
    for number, chunk in enumerate(code):
        if len(chunk) <= max(room, _TINY):
            room -= len(chunk)
        else:
            side_files[f"{prefix}code-{number}.js"] = f'receiveCode({number}, "{chunk}");\n'
            code[number] = ""
    if not all(code):
        page_notes.append(f"To keep its size down, index.html lacks the code of some functions. It shows it {_BESIDE}")
    html = template.render(values, chunks=chunks, code=code, page_notes=page_notes, side_prefix=prefix)
    return RenderedPage(html, side_files, page_notes)


def _shorten(samples: SampleData, whole: Sequence[str], room: float) -> tuple[TextLimits, list[str]]:
    """Return the widest limits under which the chunks fit `room` characters, or else the narrowest, and the chunks.

    Packing is slow, so limits are passed over where they do not shrink a few of the chunks enough.
    """
    tried = range(0, len(whole), _TRIAL_STEP if len(whole) > 4 * _TRIAL_STEP else 1)
    trial_room = room * sum(len(whole[number]) for number in tried) / sum(map(len, whole))
    for limits in _LIMITS:
        trial = {number: samples.chunk(number, limits) for number in tried}
        if sum(map(len, trial.values())) <= trial_room or limits is _LIMITS[-1]:
            chunks = [trial.get(number) or samples.chunk(number, limits) for number in range(len(whole))]
            if sum(map(len, chunks)) <= room:
                break
    return limits, chunks


def _count_runs(parts: Sequence[Contents]) -> int:
    """Count a model's run once, over however many sections it spreads, and each of its seeds."""
    counts: Counter[str] = Counter()
    for part in parts:
        in_section: Counter[str] = Counter()
        for run in part.section.runs:
            in_section[run.settings.model] += len(run.replicates)
        counts |= in_section
    return counts.total()
