"""Fills the template of `index.html`, within a budget for its size."""

import base64
import gzip
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.report.code import SectionCode
from lm_eval_longcode.report.figures import Chart
from lm_eval_longcode.report.formats import Score, Table
from lm_eval_longcode.report.overview import GROUPS, Overview
from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.report.viewer import chunks_of
from lm_eval_longcode.suites import KINDS

PHONE_WIDTH = 3.5  # inches, at which a wide figure is drawn again for a narrow screen
_JSON = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_SLACK = 10_000  # bytes, for the note on shortened texts and the tags around the chunks
_LIMITS = (8000, 2000, 600, 200, 0)  # characters of a text; where the whole ones do not fit, the first that does


class Picture(NamedTuple):
    chart: Chart
    files: dict[str, bytes]  # by suffix; none if there is nothing to draw
    narrow: bytes  # a PNG for a phone; empty if the figure is narrow anyway


class Part(NamedTuple):
    """All that the report says of a section."""

    section: Section
    overview: Overview
    tables: list[Table]
    pictures: list[Picture]
    methods: str
    code: SectionCode


def _packed(content: object) -> str:
    """Return bytes, or a value's JSON, as base64 of gzip, which a browser unpacks by itself."""
    data = content if isinstance(content, bytes) else _JSON.encode(content).encode()
    return base64.b64encode(gzip.compress(data, 3, mtime=0)).decode()


def render_page(
    parts: Sequence[Part], notes: Sequence[str], files: Mapping[str, bytes], megabytes_a_run: float
) -> tuple[dict[str, bytes], str]:
    """Return a page that holds all of `files`, so that it can be sent alone; and a note if it shortens texts.

    The whole texts are then in a second file, which the page loads on request.
    """
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.tests["score"] = lambda cell: isinstance(cell, Score)
    template = environment.get_template("index.html")
    samples: list[list[Any]] = []
    chunks = whole = {
        f"{part.section.name} {number}": _packed(chunk)
        for part in parts
        for number, chunk in enumerate(chunks_of(part.section, part.code, samples))
    }
    held = {name: _packed(content) for name, content in files.items() if not name.endswith(".png")}
    held["index"] = _packed({"samples": samples, "lengths": list(WINDOWS)})
    values = {"parts": parts, "notes": notes, "held": held, "kinds": KINDS, "groups": GROUPS}
    frame = template.render(values, chunks={}, size_note="", side_file="")
    runs: Counter[str] = Counter()  # A model's run counts once, over however many sections, and each of its seeds.
    for part in parts:
        runs |= Counter(run.settings.model for run in part.section.runs for _ in run.replicates)
    room = megabytes_a_run * 1e6 * runs.total() - len(frame.encode(errors="replace")) - _SLACK
    texts, note, side_file = {}, "", ""
    for limit in _LIMITS:
        if sum(map(len, chunks.values())) <= room:
            break
        unpacked = ((name, json.loads(gzip.decompress(base64.b64decode(chunk)))) for name, chunk in whole.items())
        chunks = {name: _packed(_shortened(chunk, limit)) for name, chunk in unpacked}
        note = (
            f"To keep its size down, index.html shortens texts to about {limit} characters. It shows them whole on "
            "request while the folder samples/ lies beside it, or always if it is made with --page-size all."
        )
    if note:
        side_file = f"samples/{text_hash(''.join(whole.values()))[:8]}.js"  # The hash keeps another report's texts out.
        texts[side_file] = f"receiveWholeTexts({json.dumps(whole)});\n"
    texts["index.html"] = template.render(values, chunks=chunks, size_note=note, side_file=side_file)
    return {name: text.encode(errors="replace") for name, text in texts.items()}, note


def _shortened(value: Any, limit: int) -> Any:
    """Keep about `limit` characters of each text in a JSON value, from its start and its end."""
    if isinstance(value, dict):
        return {key: item if key == "command" else _shortened(item, limit) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item, limit) for item in value]
    if not isinstance(value, str) or len(value) <= limit + 250:
        return value
    gap = f"[… {len(value) - limit} characters left out of this page …]"
    return f"{value[: limit - limit // 3]}\n{gap}\n{value[len(value) - limit // 3 :]}"
