"""Reads what a report holds."""

import base64
import csv
import gzip
import json
import re

from lm_eval_longcode.report.overview import overview_of
from lm_eval_longcode.report.tables import tables_of

NAMES = [
    "meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8",
    "Qwen/Qwen3-Coder-480B-A35B-Instruct",
    "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "/mnt/checkpoints/WMWMWMWMWMWMWMWMWMWMWMWMWMWMWMWMWMWM_global_step_120000/hf",
    "_[é模型] 50% \\input{x} $^$ #1 & ~<b>--",
]


def table(analysis, name):
    return next((table for table in tables_of(analysis) if table.name == name), None)


def rows(analysis, name):
    found = table(analysis, name)
    return [dict(zip(found.header, row, strict=True)) for row in found.text_rows] if found else []


def groups(analysis):
    """Return the labels of the first screen, by their groups."""
    return {name: [each.run.label for each in group] for name, group in overview_of(analysis).groups.items()}


def numbers(out, **wanted):
    """Return the rows of `numbers.csv` that have the wanted cells."""
    with (out / "numbers.csv").open() as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def packed_in(out):
    """Return all that a report's page holds in packed form, by name."""
    blocks = re.findall(r'<script type="text/plain" id="([^"]+)">([^<]*)<', (out / "index.html").read_text())
    return {name: gzip.decompress(base64.b64decode(data)).decode(errors="replace") for name, data in blocks}


def samples_in(out):
    """Return the texts of each sample in a report's page, by its id."""
    held = packed_in(out)
    chunks = {name: json.loads(text) for name, text in held.items() if " " in name}
    return {row[2]: chunks[f"{row[0]} {row[6]}"][row[7]] for row in json.loads(held["index"])["samples"]}


def all_text(out):
    files = (path.read_text() for path in out.rglob("*.*") if path.suffix not in (".png", ".pdf"))
    return "\n".join([*files, *packed_in(out).values()])
