"""What the page holds, read without a browser."""

import base64
import csv
import gzip
import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from lm_eval_longcode.core.layout import file_block
from lm_eval_longcode.core.sample import Anchor, Sample
from lm_eval_longcode.report.contents import contents_of
from lm_eval_longcode.report.loading import load_sections
from lm_eval_longcode.report.outcomes import outcome_of
from lm_eval_longcode.report.page.code import CodeRequest
from lm_eval_longcode.report.page.explain import explain
from lm_eval_longcode.report.page.packing import TextLimits
from lm_eval_longcode.report.page.samples import SampleData
from lm_eval_longcode.report.tables.plain import plain_csv
from lm_eval_longcode.report.transcripts import read_turns
from lm_eval_longcode.suites.judging import judge
from lm_eval_longcode.suites.source_lookup import SourceLookup
from tests.support.runs import make_record, probe_records, scripted_records, write_model_run

STORED = Path(__file__).parents[1] / "stored"
SHAPES = """class Circle:
    def area(self):
        return 3.14 * self.radius * self.radius

class Square:
    def area(self):
        def squared(side):
            return side * side
        return squared(self.side)
"""


def held(runs, request=None):
    """Return all the text of the samples in a page, and its notes."""
    samples = SampleData(load_sections(runs), request)
    packed = (samples.chunk(number, TextLimits()) for number in range(samples.chunk_count))
    chunks = (json.loads(gzip.decompress(base64.b64decode(chunk))) for chunk in packed)
    text = "\n".join(chunk["lines"] + json.dumps(chunk["samples"]) for chunk in chunks)
    code = (gzip.decompress(base64.b64decode(samples.code_chunk(number))) for number in range(samples.chunk_count))
    return text + b"".join(code).decode(), " ".join(code.note for code in samples.code.values())


def test_the_code_of_a_users_dataset_is_held_only_on_request(command, tmp_path):
    runs = [write_model_run(tmp_path / "probes", "base", probe_records(lambda *_: 1, groups=1))]
    for release in (1, 2):
        runs.append(tmp_path / f"run{release}")
        dataset = STORED / f"format_{release}/recipe"
        assert command("longcode", "baseline", "everything", "--dataset", dataset, "--out", runs[-1])[0] == 0
    code = ["def ", "return ", " = ", "a, b", "Spider heavy"]
    text, notes = held(runs)
    assert "count_island" in text and "--include-code" in notes
    assert [part for part in code if part in text.replace("Function_names = ", "")] == []
    text, _ = held(runs, CodeRequest())
    assert all(part in text for part in code)


def test_a_dataset_that_has_moved_or_changed_gives_no_code(command, tmp_path):
    folder = shutil.copytree(STORED / "format_2/recipe", tmp_path / "mine")
    command("longcode", "baseline", "empty", "--dataset", folder, "--out", tmp_path / "run")
    moved = folder.rename(tmp_path / "moved")
    text, notes = held([tmp_path / "run"], CodeRequest())
    assert "def liropi" not in text and "give it with --dataset" in notes
    shutil.copytree(STORED / "format_1/recipe", folder)
    text, notes = held([tmp_path / "run"], CodeRequest())
    assert "def liropi" not in text and "was made on the hash 6f3a893bd6db8db6" in notes
    text, notes = held([tmp_path / "run"], CodeRequest([str(folder), str(moved)]))
    assert "def liropi" in text and not notes


@pytest.mark.network
def test_a_built_in_datasets_code_is_held_if_it_is_cached_and_is_never_downloaded(command, tmp_path, monkeypatch):
    options = ["--tasks", "codeladder_callers", "--lengths", "8k", "--limit", 1]
    command("longcode", "baseline", "empty", *options, "--out", tmp_path / "run")
    assert "def bolime(" in held([tmp_path / "run"])[0]
    monkeypatch.setenv("LONGCODE_CACHE", str(tmp_path / "cache"))
    text, _ = held([tmp_path / "run"])
    assert "def bolime(" not in text and "longcode show callers-8k-000" in text
    assert not list((tmp_path / "cache").rglob("*.zip"))


def test_namesakes_are_told_apart_by_class_and_file():
    lookup = SourceLookup(Sample(None, "", file_block("geo/shapes.py", SHAPES), "", Anchor(), (), (), ""))
    circle, square = (found.source for found in lookup.find("area"))

    def items(gold, reply):
        (draw,) = outcome_of(judge(make_record("dra_t1", 0, length="8k", gold=gold, reply=reply))).draws
        return {group: found for group, (found,) in explain(draw, lookup).items.items()}

    one_of_two = items([circle, square], square)
    assert one_of_two["matched"].label == "geo/shapes.py::Square.area"
    assert one_of_two["missed"].code == [("geo/shapes.py::Circle.area", circle)]
    (wrong_one,) = items([circle], square).values()
    assert wrong_one.label == "geo/shapes.py::Circle.area"
    assert wrong_one.note.endswith("the reply's is nearer to geo/shapes.py::Square.area")
    assert [str(found.function) for found in lookup.find("squared")] == ["geo/shapes.py::Square.area.squared"]


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("class A {\n  make: Maker = (x) => {\n    return x\n  }\n}", "make: Maker = (x) => {\n  return x\n}"),
        ("export const make =\n  (x) =>\n    x;\nmake(1);", "export const make =\n  (x) =>\n    x;"),
        ("/** It`s here. */\nfunction make() {\n// so\n  return `}`\n}", "function make() {\n// so\n  return `}`\n}"),
    ],
)
def test_a_function_is_found_in_its_rarer_forms(text, source):
    lookup = SourceLookup(Sample(None, "", "", "", Anchor(), (), (), "", files={"a.ts": text}))
    assert [found.source for found in lookup.find("make")] == [source]


def test_every_table_is_there_as_plain_numbers(tmp_path):
    records = scripted_records(["find", "callers"], 7, lambda number, step: 20 - step * (number % 3))
    weaker = [replace(record, reply="[]") if record.id.endswith("1") else record for record in records]
    (section,) = load_sections(
        [write_model_run(tmp_path / "a", "a", records), write_model_run(tmp_path / "b", "b", weaker)]
    )
    tables = {table.name: list(csv.DictReader(io.StringIO(plain_csv(table)))) for table in contents_of(section).tables}
    main = tables["main"][0]
    assert float(main["find"]) == pytest.approx(100 - 60 / 7, abs=1e-9) and main["find n"] == "7"
    assert float(main["find low"]) < float(main["find"]) < float(main["find high"])
    assert float(tables["slope"][0]["95% interval low"]) < 0
    cells = [cell for rows in tables.values() for row in rows for cell in row.values()]
    assert [cell for cell in cells if cell == "–" or any(mark in cell for mark in ("±", "[", "<", "(n="))] == []


def test_an_episode_on_codeladder_has_each_call_beside_its_result(command, tmp_path):
    options = ["--dataset", STORED / "format_2/recipe", "--tasks", "codeladder_callers", "--out", tmp_path]
    command("longcode", "baseline", "imports", *options, "--metadata", '{"context": "tools"}')
    (section,) = load_sections([tmp_path])
    (record,) = section.runs[0].records
    exchanges = [exchange for turn in read_turns(record) for exchange in turn.exchanges]
    assert len(exchanges) == record.tool_calls > 1
    assert all(call.startswith(("read_file(", "search_", "list_")) and result for call, result in exchanges)
