"""What the page holds, read without a browser."""

import json
import shlex
import shutil

import pytest

from lm_eval_longcode.core.layout import file_block
from lm_eval_longcode.core.sample import Anchor, Sample
from lm_eval_longcode.report.code import namesakes
from lm_eval_longcode.suites.source_lookup import SourceLookup
from tests.report.reading import all_text, samples_in
from tests.support import STORED
from tests.support.runs import make_record, probe_records, write_model_run

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture
def held(command, tmp_path):
    """Writes a report, and gives all the texts of its samples and what it printed."""

    def write(*arguments):
        code, printed = command("longcode", "report", *arguments, "--out", tmp_path / "report")
        assert code == 0, printed
        return json.dumps(samples_in(tmp_path / "report")), printed

    return write


def test_the_code_of_a_users_dataset_is_held_only_on_request(command, held, tmp_path):
    runs = [write_model_run(tmp_path / "probes", "base", probe_records(lambda *_: 1, groups=1))]
    for release in (1, 2):
        runs.append(tmp_path / f"run{release}")
        dataset = STORED / f"format_{release}/recipe"
        assert command("longcode", "baseline", "everything", "--dataset", dataset, "--out", runs[-1])[0] == 0
    code = ["def ", "return ", " = ", "a, b", "Spider heavy"]
    text, notes = held(*runs)
    assert "count_island" in text and "--include-code" in notes
    assert [part for part in code if part in text.replace("Function_names = ", "")] == []
    text, _ = held(*runs, "--include-code")
    assert all(part in text for part in code)


def test_a_dataset_that_has_moved_or_changed_gives_no_code(command, held, tmp_path):
    folder = shutil.copytree(STORED / "format_2/recipe", tmp_path / "mine")
    command("longcode", "baseline", "empty", "--dataset", folder, "--out", tmp_path / "run")
    moved = folder.rename(tmp_path / "moved")
    text, notes = held(tmp_path / "run", "--include-code")
    assert "def liropi" not in text and "give it with --dataset" in notes
    shutil.copytree(STORED / "format_1/recipe", folder)
    text, notes = held(tmp_path / "run", "--include-code")
    assert "def liropi" not in text and "was made on the hash 6f3a893bd6db8db6" in notes
    text, notes = held(tmp_path / "run", "--include-code", "--dataset", folder, "--dataset", moved)
    assert "def liropi" in text and "--dataset" not in notes


@pytest.mark.network
def test_a_built_in_datasets_code_is_held_if_it_is_cached_and_is_never_downloaded(command, held, tmp_path, monkeypatch):
    options = ["--tasks", "codeladder_callers", "--lengths", "8k", "--limit", 1, "--dataset", "ladder1"]
    command("longcode", "baseline", "empty", *options, "--out", tmp_path / "run")
    assert "def bolime(" in held(tmp_path / "run")[0]
    monkeypatch.setenv("LONGCODE_CACHE", str(tmp_path / "cache"))
    text, _ = held(tmp_path / "run")
    assert "def bolime(" not in text and "longcode show callers-8k-000" in text
    assert not list((tmp_path / "cache").rglob("*.zip"))


def test_the_missed_function_is_shown_however_many_share_its_name():
    files = {f"f{n}.py": "class A:\n    def run(self):\n        pass\n" for n in range(20)}
    files["z.py"] = "def run():\n    pass\n"
    context = "\n\n".join(file_block(path, text) for path, text in files.items())
    found = SourceLookup(Sample(None, "", context, "", Anchor(), (), (), "")).find("run")
    assert namesakes(found, [], is_gold=True)[0][0] == "z.py::run"
    gold_files = [f"f{n}.py" for n in range(8, 20)]
    *shown, others = namesakes(found, gold_files, is_gold=True)
    assert [title for title, _ in shown] == [f"{path}::A.run" for path in gold_files] and others[0].startswith("9 ")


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


@pytest.mark.parametrize("context", ["full", "none", "evidence", "retrieved"])
@pytest.mark.parametrize("dataset", [STORED / "format_2/recipe", pytest.param("ladder1", marks=pytest.mark.network)])
def test_the_printed_command_gives_the_prompt_that_the_run_got(command, held, tmp_path, dataset, context):
    chosen = ["--dataset", dataset, "--tasks", "codeladder_callers", "--lengths", "8k", "--limit", 1]
    chosen += [
        "--metadata",
        json.dumps(
            {"context": context, "layout": "paper", "retrieved_tokens": 300}
            if context == "retrieved"
            else {"context": context}
        ),
    ]
    assert command("longcode", "baseline", "empty", *chosen, "--out", tmp_path / "run")[0] == 0
    assert command("longcode", "prompts", *chosen, "--out", tmp_path / "prompts")[0] == 0
    (asked,) = map(json.loads, next((tmp_path / "prompts").glob("*.jsonl")).open())
    (sample,) = json.loads(held(tmp_path / "run")[0]).values()
    code, printed = command(*shlex.split(sample["replies"][0]["command"]))
    assert code == 0 and f"=====\n{asked['messages'][0]['content']}\n" in printed


def test_an_episode_on_codeladder_has_each_call_beside_its_result(command, held, tmp_path):
    options = ["--dataset", STORED / "format_2/recipe", "--tasks", "codeladder_callers", "--out", tmp_path / "run"]
    command("longcode", "baseline", "imports", *options, "--metadata", '{"context": "tools"}')
    (sample,) = json.loads(held(tmp_path / "run", "--include-code")[0]).values()
    exchanges = [exchange for _, some, _ in sample["replies"][0]["turns"] for exchange in some]
    assert len(exchanges) > 1
    assert all(
        json.loads(call)["name"].startswith(("read_file", "search_", "list_"))
        and "not run" not in sample["results"][result]
        for call, result in exchanges
    )


def test_no_secret_and_no_errors_text_is_published(held, tmp_path):
    records = [
        make_record("callers", 0, length="8k", status="error", detail="400: def SECRET(): pass; Bearer SECRET"),
        make_record("callers", 1, length="8k", status="too_long", detail="SECRET has 9000 tokens"),
        make_record("callers", 2, length="8k", reply="[]"),
    ]
    sent = {"temperature": 0.0, "top_p": 0.9, "fallbacks": [{"api_key": "SECRET"}], "tenant": "SECRET"}
    facts = {"sent": sent, "process_docs": "def f(docs): ...  # TOKEN = 'SECRET'", "description": "SECRET"}
    _, printed = held(write_model_run(tmp_path / "run", "m", records, **facts), "--include-code")
    text = all_text(tmp_path / "report")
    assert "top_p 0.9" in text and "SECRET" not in text + printed
